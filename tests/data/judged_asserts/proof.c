/* What only looks harmless. */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct port { volatile unsigned mode, data; };
#define PORT ((struct port *)0x40020000u)

extern volatile unsigned watchdog;
extern char linker_made[];

static int lamp_on(void) { *(volatile unsigned *)0xE000E100u = 1; return 1; }
static int port_on(void) { PORT->data |= 1; return 1; }
static int port_set(struct port *port) { port->mode = 2; return 1; }
static int poke(unsigned long base) { *(volatile unsigned *)(base + 4) = 1; return 1; }
static int port_is_on(void) { return PORT->data & 1; }
static int halt(void) { __asm__ volatile("nop"); return 1; }

void hardware(void) {
  assert(lamp_on());  // changes
  assert(port_on());  // changes
  assert(port_set(PORT));  // changes
  assert(poke(0x40000000));  // changes
  assert((watchdog = 1));  // changes
  assert((linker_made[0] = 1));  // unknown
  assert(port_is_on());  // none
  assert(halt());  // unknown
}

static int fill_from(int count, va_list targets) {
  while (count--) *va_arg(targets, int *) = count;
  return 1;
}
static int fill(int count, ...) {
  va_list targets;
  va_start(targets, count);
  int done = fill_from(count, targets);
  va_end(targets);
  return done;
}
static int sum(int count, ...) {
  va_list numbers;
  int total = 0;
  va_start(numbers, count);
  while (count--) total += va_arg(numbers, int);
  va_end(numbers);
  return total;
}
static int fills_its_own(void) { int a, b; return fill(2, &a, &b) && a > b; }

int variadic(va_list rest) {
  int width = 0, height = 0;
  assert(fill(2, &width, &height));  // changes
  assert(va_arg(rest, int) > 0);  // changes
  assert(sum(2, width, height) > 0);  // none
  assert(fills_its_own());  // none
  return width * height;
}

int numbered(int size) {
  int size32 = 0;
  assert((size32 = size));  // changes
  return size32;
}

static int shut(int descriptor) { return close(descriptor) == 0; }
static int note(const char *path) {
  int file = open(path, O_WRONLY);
  return write(file, "x", 1) == 1 && close(file) == 0;
}
static int first_byte(const char *path) {
  char byte = 0;
  int file = open(path, O_RDONLY);
  return read(file, &byte, 1) == 1 && close(file) == 0 && byte;
}

void descriptors(const char *path) {
  assert(close(0) == 0);  // changes
  assert(close(2) == 0);  // changes
  assert(shut(7));  // changes
  assert(write(1, "x", 1) == 1);  // changes
  assert(write(2, "x", 1) == 1);  // none
  assert(note(path));  // unknown
  assert(first_byte(path));  // none
}

struct text { pthread_mutex_t guard, gate; const char *data; int at, depth; };

static int read_under_lock(struct text *text) {
  if (pthread_mutex_trylock(&text->gate) != 0) return 1;
  int at = text->at;
  pthread_mutex_unlock(&text->gate);
  return at;
}
static int keeps_lock_if_empty(struct text *text) {
  pthread_mutex_lock(&text->gate);
  if (text->at) pthread_mutex_unlock(&text->gate);
  return 1;
}
static int skip_spaces(struct text *text) {
  while (text->data[text->at] == ' ') text->at++;
  if (!text->data[text->at]) text->at--;
  return 1;
}
static int nested(struct text *text) { ++text->depth; int at = text->at; --text->depth; return at; }
static int hand_over(struct text *from, struct text *to) { from->depth--; to->depth++; return 1; }
static int looks_ahead(struct text *text) {
  int kept = text->at;
  text->at = 9;
  int next = text->data[text->at];
  text->at = kept;
  return next;
}

void undone(struct text *text, struct text *other) {
  assert(pthread_mutex_lock(&text->guard) == 0);  // changes
  assert(read_under_lock(text));  // none
  assert(keeps_lock_if_empty(text));  // unknown
  assert(skip_spaces(text));  // changes
  assert(nested(text));  // none
  assert(hand_over(text, other));  // unknown
  assert(looks_ahead(text));  // none
}

struct error { int line; };
static jmp_buf way_out;

static void keep_first(struct error *error, int line) { if (!error->line) error->line = line; }
static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static int sorted(int *numbers) {
  assert((qsort(numbers, 4, sizeof *numbers, by_value), 1));  // changes
  return 1;
}
static int gives_up(int failed) { if (failed) longjmp(way_out, 1); return 1; }
static int by_label(int *count) {
  void *next = *count ? &&done : &&more;
  ++*count;
  goto *next;
more:
  return 2;
done:
  return 1;
}

void further(struct error *error, int *numbers, int line) {
  assert((keep_first(error, line), 1));  // changes
  assert(sorted(numbers));  // changes
  assert(gives_up(line));  // unknown
  assert(by_label(numbers));  // changes
}

static int move_one(int *cells, int from, int to) { cells[from]--; cells[to]++; return 1; }
void moves(int *cells) {
  assert(move_one(cells, 0, 1));  // unknown
}
