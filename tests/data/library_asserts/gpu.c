// The functions are declared here, so that no GPU toolkit is needed.
#include <assert.h>
#include <stddef.h>

int cudaMalloc(void **memory, size_t size);
int cudaFree(void *memory);
int cudaMemcpy(void *to, const void *from, size_t size, int kind);
int cudaMemsetAsync_ptsz(void *memory, int value, size_t size, void *stream);
int cudaDeviceSynchronize(void), cudaGetLastError(void), cudaPeekAtLastError(void);
int cudaGetDevice(int *device), cudaStreamQuery(void *stream), cudaStreamDestroy(void *stream);
int cuMemAlloc_v2(unsigned long long *memory, size_t size);
int hipMemcpyHtoD(void *to, void *from, size_t size), hipHostFree(void *memory), hipPeekAtLastError(void);
int __iAtomicAdd(int *place, int value), __syncthreads_and(int value);

static int first(const int *cells) { int copy; cudaMemcpy(&copy, cells, sizeof copy, 2); return copy; }
static int device(void) { int number; cudaGetDevice(&number); return number; }
static int has_room(size_t size) { void *memory; return !cudaMalloc(&memory, size) && !cudaFree(memory); }

void calls(int *cells, int *host, void **memory, unsigned long long *address, void *stream) {
  assert(cudaMalloc(memory, 4) == 0);  // changes-state
  assert(cuMemAlloc_v2(address, 4) == 0);  // changes-state
  assert(cudaMemcpy(cells, host, 4, 1) == 0);  // changes-state
  assert(hipMemcpyHtoD(cells, host, 4) == 0);  // changes-state
  assert(cudaMemsetAsync_ptsz(cells, 0, 4, stream) == 0);  // changes-state
  assert(cudaDeviceSynchronize() == 0);  // changes-state
  assert(cudaGetLastError() == 0);  // none
  assert(cudaPeekAtLastError() == 0 && hipPeekAtLastError() == 0 && cudaStreamQuery(stream) == 0);  // none
  assert(first(cells) == device());  // none
  assert(has_room(64));  // none
  assert(__iAtomicAdd(cells, 1) < 8);  // changes-state
  assert(__syncthreads_and(*cells));  // changes-state
  assert(cudaStreamDestroy(stream) == 0);  // changes-state
  assert(cudaFree(cells) == 0);  // changes-state
  assert(hipHostFree(host) == 0);  // changes-state
}
