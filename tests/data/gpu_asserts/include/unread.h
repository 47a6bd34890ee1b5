#pragma once
struct Unread {
#ifndef NDEBUG
  int checks;
#endif
  __device__ unsigned lane() const { return threadIdx.x; }
};
