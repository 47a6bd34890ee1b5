#include <assert.h>
#include <stdlib.h>
#ifdef CHECKED
#define REQUIRE(owner, held, why) do { if (!(held)) abort(); } while (0)
#else
#define REQUIRE(owner, held, why) do { } while (0)
#endif
#define ASSERT_EQ(a, b) assert((a) == (b))
#define ASSERT_IMPLIES(a, b) assert(!(a) || (b))
#define ASSERT_BETWEEN(x, low, high) assert((x) >= (low) && (x) <= (high))
#define ASSERT_PUT(n) assert(put(n) == 0)

extern int total;
int put(int n);
long wide(void);
char *text(void);

static __inline int put_twice(int n) {
  {
    int put_ok_2 = put(2 * n) == 0;
    (void)put_ok_2;
    assert(put_ok_2);
  }
  return total;
}
