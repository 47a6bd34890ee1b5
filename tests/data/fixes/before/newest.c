#include <assert.h>
int put(int n);

int newest(int n) {
  int status = put(n);
  assert(status == 0);
  assert(put(2) == 0);
  if (n < 3) return n;
  assert(0);
}
