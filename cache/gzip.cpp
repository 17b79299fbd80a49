#include "cache/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <climits>
#include <memory>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;  // zlib's way to ask for a gzip header

using StreamGuard = std::unique_ptr<z_stream, int (*)(z_stream*)>;

z_stream stream_over(std::string_view bytes) {
  if (bytes.size() > UINT_MAX) reject("it is too large for gzip");
  return {.next_in = reinterpret_cast<const Bytef*>(bytes.data()), .avail_in = static_cast<uInt>(bytes.size())};
}

// Runs inflate or deflate for one more piece of output, and returns its status.
int append_piece(z_stream& stream, int (*step)(z_stream*, int), int flush, std::string& output) {
  std::array<char, 65536> piece;
  stream.next_out = reinterpret_cast<Bytef*>(piece.data());
  stream.avail_out = piece.size();
  const int status = step(&stream, flush);
  output.append(piece.data(), piece.size() - stream.avail_out);
  return status;
}

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

std::string gzip(std::string_view text) {
  z_stream stream = stream_over(text);
  if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, kGzipWindow, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const StreamGuard guard(&stream, deflateEnd);
  std::string bytes;
  while (append_piece(stream, deflate, Z_FINISH, bytes) == Z_OK) {
  }
  return bytes;
}

std::string gunzip(std::string_view bytes, std::size_t max_bytes) {
  z_stream stream = stream_over(bytes);
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  const StreamGuard guard(&stream, inflateEnd);
  std::string text;
  for (;;) {
    const int status = append_piece(stream, inflate, Z_NO_FLUSH, text);
    if (text.size() > max_bytes) reject("it unpacks to more than the limit of {} KiB", max_bytes >> 10);
    if (status == Z_OK) continue;
    if (status != Z_STREAM_END) reject("bad gzip data: {}", stream.msg != nullptr ? stream.msg : "it was cut short");
    if (stream.avail_in == 0) return text;
    inflateReset(&stream);  // files that were joined end to end
  }
}

}  // namespace wt
