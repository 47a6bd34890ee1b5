#include "checks.h"
#define wide_ok 1

static int only_in_an_assert(void) { return put(9) + 1; }

static int pick(int n, int limit) {
  int seen = n + 1, spare = 2;
  assert(seen > 0 && spare > 0 && n < limit);
  switch (n) {
  case 0: return 4;
  case 1: return 5;
  case 2: return 6;
  default:
    assert(0 && "no such thing"); /* never */
  }
}

static int fill(int *into) { *into = 7; return 1; }
static int is_small(const int *n) { return *n < 9; }

static int in_two_steps(int n) {
  int filled;
  assert(is_small(&n));
  assert(fill(&filled));
  assert(put(filled + n) == 0);
  return n;
}

int modern(int n) {
  int put_ok = n;
  /* A comment above. */
  assert(put(1) == 0 && "room"); /* and one behind */
  assert(n == 0 || /* in between */
         put(2) == 0);
  assert(wide());
  assert(text());
  assert(only_in_an_assert());
  if (n == 0)
    assert(put(3) == 0);
  else if (n == 1) // why
    assert(!put(4));
  else assert(put(5) == 0);
  do
    assert(put(6) == 0);
  while (0);
  switch (n) {
  case 0:
    assert(put(7) == 0);
    /* fall through */
  case 1: assert(put(8) == 0); assert(put(9) == 0); break;
  }
  ASSERT_EQ(1L << 40, wide());
  REQUIRE(n, put(10) == 0, "why");
  return put_ok + pick(n, 9) + put_twice(n) + in_two_steps(n);
}
