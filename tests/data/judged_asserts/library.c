/* Calls of a library whose code is not here. */
#include <assert.h>

typedef struct press *press_handle;
typedef const struct press *press_view;
typedef unsigned press_level;

int press_restart(press_handle press);
int press_fits(press_view press, press_level level, int (*filter)(char *));
int press_ratio(struct press *press) __attribute__((pure));
int press_is_done(struct press *press);
int press_get_size(struct press *press, int *size);
int press_digest(const char *text, char digest[16]);
void press_shutdown(void);

static int digests_into_its_own(const char *text) { char digest[16]; return press_digest(text, digest); }
static int stops(void) { press_shutdown(); return 1; }

int use(press_handle press, press_level level, char *digest) {
  int size = 0, unused;
  assert(press_restart(press) == 0);  // possible
  assert(press_fits(press, level, 0));  // unknown
  assert(press_ratio(press) > 0);  // none
  assert(press_is_done(press));  // unknown
  assert(press_get_size(press, &size));  // possible
  assert(press_get_size(press, &unused));  // unknown
  assert(press_digest("text", digest));  // possible
  assert(digests_into_its_own(digest));  // unknown
  assert(stops());  // possible
  return size;
}

#undef NDEBUG
#include <assert.h>

void kept(press_handle press) {
  assert(press_restart(press) == 0);  // unknown
}
