#include "expect.cuh"

extern "C" __global__ void inputs(const Inputs args) { make_indices(args, args.neurons); }

extern "C" __global__ void reference(const Arguments args) {
  const Place place(args);
  if (place.column >= args.n) return;
  const auto is_padding = [&](int neuron) { return neuron < 0 || neuron >= args.neurons; };
  if (half == down) {
    expect_product(args, place, place.column, [&](int slot) -> Factors {
      const int neuron = args.indices(slot);
      return is_padding(neuron) ? Factors{} : Factors{args.x(place.row, slot), args.w(neuron, place.column)};
    });
  } else if (const int neuron = args.indices(place.column); is_padding(neuron)) {
    args.expected_y(place.row, place.column) = 0;
  } else {
    expect_product(args, place, neuron, [&](int i) -> Factors { return {args.x(place.row, i), args.w(neuron, i)}; });
  }
}
