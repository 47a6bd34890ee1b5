#include "checks.h"
#include <stdlib.h>
#define wide_ok 1

static int only_in_an_assert(void) { return put(9) + 1; }

static int pick(int n, int limit) {
  int seen = n + 1, spare = 2;
  (void)limit;
  (void)seen;
  (void)spare;
  assert(seen > 0 && spare > 0 && n < limit);
  switch (n) {
  case 0: return 4;
  case 1: return 5;
  case 2: return 6;
  default:
    assert(0 && "no such thing"); /* never */
    abort();
  }
}

static int fill(int *into) { *into = 7; return 1; }
static int is_small(const int *n) { return *n < 9; }

static int in_two_steps(int n) {
  int filled;
  (void)is_small;
  assert(is_small(&n));
  int fill_ok = fill(&filled) != 0;
  (void)fill_ok;
  assert(fill_ok);
  int put_ok_2 = put(filled + n) == 0;
  (void)put_ok_2;
  assert(put_ok_2);
  return n;
}

int modern(int n) {
  int put_ok = n;
  /* A comment above. */
  int put_ok_2 = put(1) == 0;
  (void)put_ok_2;
  assert(put_ok_2 && "room"); /* and one behind */
  int put_ok_3 = n == 0 || /* in between */
         put(2) == 0;
  (void)put_ok_3;
  assert(put_ok_3);
  int wide_ok_2 = wide() != 0;
  (void)wide_ok_2;
  assert(wide_ok_2);
  int text_ok = text() != 0;
  (void)text_ok;
  assert(text_ok);
  int only_in_an_assert_ok = only_in_an_assert() != 0;
  (void)only_in_an_assert_ok;
  assert(only_in_an_assert_ok);
  if (n == 0) {
    int put_ok_4 = put(3) == 0;
    (void)put_ok_4;
    assert(put_ok_4);
  } else if (n == 1) { // why
    int put_ok_5 = !put(4);
    (void)put_ok_5;
    assert(put_ok_5);
  } else { int put_ok_6 = put(5) == 0; (void)put_ok_6; assert(put_ok_6); }
  do {
    int put_ok_7 = put(6) == 0;
    (void)put_ok_7;
    assert(put_ok_7);
  } while (0);
  switch (n) {
  case 0:
    {
      int put_ok_8 = put(7) == 0;
      (void)put_ok_8;
      assert(put_ok_8);
    }
    /* fall through */
  case 1: { int put_ok_9 = put(8) == 0; (void)put_ok_9; assert(put_ok_9); } int put_ok_10 = put(9) == 0; (void)put_ok_10; assert(put_ok_10); break;
  }
  long wide_result = wide();
  (void)wide_result;
  ASSERT_EQ(1L << 40, wide_result);
  int put_ok_11 = put(10) == 0;
  (void)put_ok_11;
  REQUIRE(n, put_ok_11, "why");
  return put_ok + pick(n, 9) + put_twice(n) + in_two_steps(n);
}
