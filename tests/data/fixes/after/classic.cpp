#include <cassert>
#include <cstdlib>
#define ASSERT_EQ(a, b) assert((a) == (b))
extern "C" int put(int n);
extern "C" long wide();

static int sign(int n, int most) {
  int doubled = 2 * n;
  (void)doubled;
#ifndef NDEBUG
  assert(doubled >= 0);
#endif
  (void)most;
  assert(n < most);
  if (n >= 0)
    return 1;
  else {
    assert(false);
    std::abort();
  }
}

extern "C" int classic(int n) {
  const bool put_ok = put(1) == 0;
  (void)put_ok;
  assert(put_ok);
  {
    long wide_result = wide();
    (void)wide_result;
    ASSERT_EQ(wide_result, 1L << 40);
  }
  return sign(n, 9);
}
