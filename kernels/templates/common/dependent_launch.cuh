// A dependent launch starts while the previous kernel still runs. Both calls do nothing before sm_90.
#pragma once

// Until this returns, write nothing global and read nothing that an earlier kernel may write. Loads through __ldg or
// a const __restrict__ pointer can be hoisted above it, so use plain ones.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The next kernel may start once every block has called this or ended.
__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
