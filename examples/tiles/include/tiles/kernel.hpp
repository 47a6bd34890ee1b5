#pragma once
#include <assert.h>

// For preconditions in kernels, wherever they run.
#if defined(__AMDGCN__) && !defined(NDEBUG)
#define TILES_KERNEL_CHECK(condition) ((condition) ? (void)0 : __builtin_trap())
#elif defined(TILES_HOST_KERNELS)
#define TILES_KERNEL_CHECK(condition) assert(condition)
#else
#define TILES_KERNEL_CHECK(condition) ((void)0)
#endif
