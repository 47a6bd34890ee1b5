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
  [[maybe_unused]] const bool bump_ok = bump(n) > 0;
  assert(bump_ok);
  return n;
}

template <class A, class B> struct Pair { A a; B b; };
static int first(Pair<int, int> pair, [[maybe_unused]] const Pair<int, long> &limit) {
  [[maybe_unused]] auto [a, b] = pair;
  assert(a < b && limit.a > 0);
  return pair.a;
}

extern "C" int classes(int n) {
  {
    [[maybe_unused]] const bool take_ok = static_cast<bool>(Take(3));
    assert(take_ok);
  }
  {
    [[maybe_unused]] auto &&wide_result = wide();
    ASSERT_EQ(wide_result, 1L << 40);
  }
  if (n == 1) goto done;
  {
    [[maybe_unused]] const bool put_ok = put(4) == 0;
    assert(put_ok);
  }
done:
  return bumped(n) + first({1, 2}, {3, 4});
}
