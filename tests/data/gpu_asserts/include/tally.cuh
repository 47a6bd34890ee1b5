#pragma once
#include <cassert>

struct Tally {
#ifndef NDEBUG
  int limit;
#endif
  int *cells;
  __device__ int &at(int index) const {
    assert(index < size());  // none
    return cells[index];
  }
  __host__ __device__ int size() const { return 64; }
};

#if defined __CUDA_ARCH__ || defined __HIP_DEVICE_COMPILE__
#define ON_DEVICE 1
struct Lane {
  int index;
#ifndef NDEBUG
  int owner;
#endif
};
#endif

__device__ int claim(int *next);
