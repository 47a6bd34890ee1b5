#include "checks.h"
#ifndef NDEBUG
static int audit(void) { return put(1) + 1; }
#endif

int skipped(int n) {
  n = (assert(put(1) == 0), n);
  for (assert(put(2) == 0); n > 9; n--) total++;
#ifndef NDEBUG
  assert(put(3) == 0);
#endif
  ASSERT_PUT(4);
  ASSERT_IMPLIES(n, put(5) == 0);
  ASSERT_BETWEEN(put(6), 0, 1);
  assert(audit());
  assert(put(8) == 0);
  return n;
}

int fetch(int *into) { *into = 4; return put(9) + 1; }

int relies(int n) {
  int fetched = 0;
  n = (assert(fetch(&fetched)), n);
  assert(put(fetched) == 0);
  return n;
}
