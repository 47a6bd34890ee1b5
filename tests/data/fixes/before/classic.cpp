#include <cassert>
#define ASSERT_EQ(a, b) assert((a) == (b))
extern "C" int put(int n);
extern "C" long wide();

static int sign(int n, int most) {
  int doubled = 2 * n;
#ifndef NDEBUG
  assert(doubled >= 0);
#endif
  assert(n < most);
  if (n >= 0)
    return 1;
  else
    assert(false);
}

extern "C" int classic(int n) {
  assert(put(1) == 0);
  ASSERT_EQ(wide(), 1L << 40);
  return sign(n, 9);
}
