enum { kNone, kWritesHalf, kWritesPastEnd, kReturnsNan, kFaults, kIsSlow, kChangesInput, kDoesNotCompile };
static_assert(flaw != kDoesNotCompile, "planted");

extern "C" __global__ void twice(const Arguments args) {
  const int64 i = thread_index();
  if (i >= (flaw == kWritesHalf ? args.n / 2 : args.n)) return;
  args.y(i) = 2 * args.x(i);
  if (i != 0) return;
  if (flaw == kWritesPastEnd) args.y(args.n) = 0;
  if (flaw == kReturnsNan) args.y(0) = __int_as_float(0x7fc00000);
  if (flaw == kFaults) *reinterpret_cast<volatile int*>(args.n * 4) = 0;
  if (flaw == kChangesInput) const_cast<float&>(args.x(0)) = 5;
  if (flaw == kIsSlow) {
    const int64 end = clock64() + 6'000'000'000;  // a few seconds, and then it ends by itself
    while (clock64() < end) __nanosleep(1000);
  }
}
