#pragma once

#include "base/driver.hpp"

namespace wt {

// Lets this thread load code or allocate while a stream is being captured, without spoiling the capture.
class RelaxedCapture {
 public:
  RelaxedCapture() { WT_CUDA(cuThreadExchangeStreamCaptureMode(&mode_)); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace wt
