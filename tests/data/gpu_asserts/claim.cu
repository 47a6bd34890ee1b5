#include "tally.cuh"
__device__ int claim(int *next) { return atomicAdd(next, 1); }

#ifdef __NVCC__
// Before C++20, only nvcc does without `typename` here.
template <class T> struct Slot {
  using Value = int;
  __device__ Value get();
};
template <class T> __device__ Slot<T>::Value Slot<T>::get() { return 0; }
#endif

__host__ __device__ static int take(int *count) {
#ifdef ON_DEVICE
  ++*count;
#endif
  return 1;
}

__host__ __device__ void on_both_sides(int *count) {
  assert(take(count));  // changes-state
}
