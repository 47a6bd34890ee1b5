#include <assert.h>
int put(int n);

int newest(int n) {
  int status = put(n);
  assert(status == 0);
  assert(put(2) == 0);
  if (n < 3) return n;
  assert(0);
}

int branches(int n) {
  if (n < 0) assert(0);
  else if (n < 3) { return n; }
  else return 1;
}
