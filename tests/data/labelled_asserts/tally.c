/* `step` has a namesake in plain.c. */
#include <assert.h>

#include "store.h"

static int total;

static int step(int by) { return total += by; }

int tally_step(int by) {
  assert(step(by) > 0);  // changes
  return total;
}
