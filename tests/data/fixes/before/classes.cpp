#include <cassert>
extern "C" {
#include "checks.h"
}

struct Guard {
  int id;
  ~Guard() { put(id); }
  explicit operator bool() const { return id != 0; }
};
static Guard Take(int id) { put(id); return Guard{id}; }

constexpr int bump(int &n) { return ++n; }
constexpr int bumped(int n) {
  assert(bump(n) > 0);
  return n;
}

template <class A, class B> struct Pair { A a; B b; };
static int first(Pair<int, int> pair, const Pair<int, long> &limit) {
  auto [a, b] = pair;
  assert(a < b && limit.a > 0);
  return pair.a;
}

extern "C" int classes(int n) {
  assert(Take(3));
  ASSERT_EQ(wide(), 1L << 40);
  if (n == 1) goto done;
  assert(put(4) == 0);
done:
  return bumped(n) + first({1, 2}, {3, 4});
}
