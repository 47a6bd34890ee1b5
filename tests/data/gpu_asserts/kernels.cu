// The comment after each assert is its effect. These are model-labelled.
#include "tally.cuh"

__device__ int rounds;
static const char *text = R"(asm("x" : "=l"(y)); k<<<1, 1>>>(z); })";

__host__ __device__ int counts_on_host(int *count) {
#ifndef ON_DEVICE
  ++*count;
#endif
  return 1;
}

__host__ __device__ int counts_on_device(int *count) {
#ifdef ON_DEVICE
  ++*count;
#endif
  return 1;
}

struct Cursor {
  int at, end;
  __device__ Cursor(int *count) : at{0}, end{4} {
    assert(counts_on_host(count));  // none
  }
};

template <class T, int Threads> __global__ void __launch_bounds__(Threads) fill(T *out) {
  assert((out[threadIdx.x] = 1) > 0);  // changes-state
}

__global__ void count(Tally tally, int *next) {
  __shared__ int seen[64];
  int local = *next;
  assert(threadIdx.x < 64);                                // none
  assert(blockIdx.x * blockDim.x < (unsigned)tally.size());  // none
  assert(tally.at(threadIdx.x) >= 0);                      // none
  assert(atomicAdd(&tally.at(0), 1) < 1000);               // changes-state
  assert(seen[threadIdx.x]++ < 3);                         // changes-state
  assert(++rounds > 0);                                    // changes-state
  assert(local++ > 0);                                     // changes-state
  assert(__syncthreads_or(local));                         // changes-state
  assert(claim(next) < 64);                                // changes-state
  assert(counts_on_host(next));                            // none
  assert(counts_on_device(next));                          // changes-state
#ifdef ON_DEVICE
  assert(next[1]++ < 9);  // changes-state
#endif
#if __CUDA_ARCH__ >= 900 || defined __gfx90a__
  assert(next[2]++ < 9);  // changes-state
#endif
  *next = seen[0] + rounds + local + Cursor(next).end;
}

int run(Tally tally, int *next) {
  assert(cudaMemcpy(next, text, 4, cudaMemcpyHostToDevice) == cudaSuccess);  // changes-state
  count<<<dim3(1, 2),
          64>>>(tally, next);
  assert(cudaPeekAtLastError() == cudaSuccess);      // none
  assert((fill<int, 32><<<1, 32>>>(next), true));    // changes-state
  assert(counts_on_host(next));                      // changes-state
  assert(counts_on_device(next));                    // none
  return cudaDeviceSynchronize();
}
