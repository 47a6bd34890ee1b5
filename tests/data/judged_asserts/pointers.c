/* Calls through pointers. */
#include <assert.h>
#include <stdlib.h>

#include "drivers.h"

typedef void (*release_function)(void *);
static release_function release = free;
static struct { void *(*take)(size_t); void (*give_back)(void *); } hooks = {.give_back = free};

void use_allocator(release_function other) { release = other; hooks.give_back = other; }
static int doubled(int *number) { return *number * 2; }
static int halved(int *number) { return *number / 2; }
static int raised(int *number) { return ++*number; }
static int one_of_two(int *number) { return (*number ? doubled : halved)(number); }
static int one_that_writes(int *number) { return (*number ? doubled : raised)(number); }

void drive(const struct driver *driver, struct device *device, int *number, int (*visit)(int *), int (*judge)(const int *)) {
  assert(driver->advance(device));  // changes
  assert(driver->rewind(device));  // changes
  assert(driver->is_ready(device));  // unknown
  assert(driver->extension(device));  // possible
  assert(one_of_two(number));  // none
  assert(one_that_writes(number));  // changes
  assert(visit(number));  // possible
  assert(judge(number));  // unknown
  assert((release(device), 1));  // changes
  assert((hooks.give_back(device), 1));  // changes
}
