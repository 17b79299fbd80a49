#include "expect.cuh"
