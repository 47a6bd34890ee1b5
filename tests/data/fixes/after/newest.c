#include <assert.h>
#include <stdlib.h>
int put(int n);

int newest(int n) {
  [[maybe_unused]] int status = put(n);
  assert(status == 0);
  [[maybe_unused]] int put_ok = put(2) == 0;
  assert(put_ok);
  if (n < 3) return n;
  assert(0);
  abort();
}

int branches(int n) {
  if (n < 0) { assert(0); abort(); }
  else if (n < 3) { return n; }
  else return 1;
}
