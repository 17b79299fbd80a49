// Divides many numbers by one, without the division's branches. A correction turns the product with the reciprocal
// into the rounded quotient, which decides the many ties of a later rounding to a narrow type.
#pragma once

class Divisor {
 public:
  __device__ explicit Divisor(float divisor) : divisor_(divisor), reciprocal_(1 / divisor) {}

  __device__ friend float operator/(float x, const Divisor& by) {
    const float rough = x * by.reciprocal_;
    return isinf(rough) ? rough : fmaf(-fmaf(rough, by.divisor_, -x), by.reciprocal_, rough);
  }

 private:
  float divisor_, reciprocal_;
};
