#include "tally.cuh"
__device__ int claim(int *next) { return atomicAdd(next, 1); }
