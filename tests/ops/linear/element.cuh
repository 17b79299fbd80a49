struct Product {
  double value, magnitude;
};

__device__ Product element(const Arguments& args, int64 row, int64 column) {
  double sum = 0, magnitude = 0;
  for (int64 i = 0; i < args.k; ++i) {
    const double product = double(float(args.x(row, i))) * float(args.w(column, i));
    sum += product;
    magnitude += fabs(product);
  }
  const double scale = dtype == fp8 ? double(args.x_scale(rows ? row : 0)) * args.w_scale(rows ? column : 0) : 1;
  double value = sum * scale + (bias ? float(args.bias(column)) : 0);
  if (epilogue == relu) value = fmax(value, 0.);
  if (epilogue == gelu) value *= (1 + tanh(0.7978845608 * (value + 0.044715 * value * value * value))) / 2;
  if (epilogue == add) value += float(args.residual(row, column));
  return {epilogue == negate ? -value : value, magnitude * scale};
}
