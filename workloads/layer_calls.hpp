#pragma once

#include "workloads/model.hpp"

namespace wt {

// Adds what one rank runs for a matrix: its product, and the operations that go with it. `dtype` is the activations'.
void add_layer_calls(Workload& workload, const Weight& weight, const Deployment& deployment, const std::string& dtype);

}  // namespace wt
