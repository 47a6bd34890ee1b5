#include "drivers.h"

static int tape_advance(struct device *device) { return ++device->position; }
static int tape_is_ready(struct device *device) { return device->position >= 0; }
static int tape_rewind(struct device *device) { device->position = 0; return 1; }

const struct driver tape = {tape_advance, tape_is_ready};
const struct driver reel = {.rewind = tape_rewind};
