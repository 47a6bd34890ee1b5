#include <assert.h>
#include <stdatomic.h>
#include <string.h>

#include "store.h"

#define TAKE(cursor) (*(cursor)->at++)
#define LOOK(cursor) (*(cursor)->at)
#define REQUIRE(condition) assert(condition)
#define DEFINE_CLEAR(name, field) \
  void name(struct store *store) { assert(store != NULL); store->field = 0; }

struct flags { unsigned ready : 1, rest : 7; };
struct pair { int first, second; };

int depth;
int table[8];

static int step(int by) { return by + 1; }
static int swap(int *a, int *b) { int kept = *a; *a = *b; *b = kept; return 1; }
static int split(int number, struct pair *parts) { parts->first = number / 10; parts->second = number % 10; return 1; }
static int digit_sum(int number) { struct pair parts; split(number, &parts); return parts.first + parts.second; }
static int serial(void) { static int last; return ++last; }
static int fill(int *numbers, int count) { for (int i = 0; i < count; i++) numbers[i] = i; return count; }
static int fills_its_own(void) { int numbers[4]; return fill(numbers, 4) + numbers[3]; }
static int mark_all(struct entry *entry) { if (!entry) return 1; entry->value = 1; return mark_all(entry->next); }
static int gcd(int a, int b) { while (b) { int rest = a % b; a = b; b = rest; } return a; }
static int length_of(const char *text) { const char *end = text; while (*end) end++; return (int)(end - text); }

DEFINE_CLEAR(forget_order, sorted)  // harmless

int operators(int count, int *out, struct flags *flags, struct pair *pair, struct pair other) {
  int status = 0;
  assert(count-- > 0);  // changes
  assert((status = step(count)) != 0);  // changes
  assert((*out = count) >= 0);  // changes
  assert(++depth < 100);  // changes
  assert((table[count & 7] |= 1));  // changes
  assert((flags->ready = 1));  // changes
  assert((*pair = other).first >= 0);  // changes
  assert(count < 0 || (out[1] += 2));  // changes
  assert(count == 3 || count != 4);  // harmless
  assert(count <= 9 && count >= -9 && "x = y++");  // harmless
  assert(sizeof(count++) == sizeof(int));  // harmless
  assert((count << 1 | 1) > 0);  // harmless
  assert(count - -1 > 0);  // harmless
  assert(((struct pair){.first = 1, .second = count}).first);  // harmless
  return count + status + depth + table[0] + flags->ready;
}

int macros(struct cursor *cursor, struct store *store) {
  assert(TAKE(cursor) == '(');  // changes
  assert(LOOK(cursor) != ')');  // harmless
  REQUIRE(store_put(store, 7, 7));  // changes
  REQUIRE(store_has(store, 7));  // harmless
  return *cursor->at;
}

int helpers(int a, int b, const char *text) {
  int numbers[4] = {0};
  struct pair parts = {0, 0};
  assert(swap(&a, &b));  // changes
  assert(split(a, &parts));  // changes
  assert(fill(numbers, 4) == 4);  // changes
  assert(serial() > 0);  // changes
  assert(step(a) > a);  // harmless
  assert(digit_sum(a) < 19);  // harmless
  assert(fills_its_own() == 7);  // harmless
  assert(gcd(a, b) == 1);  // harmless
  assert(length_of(text) < 80);  // harmless
  return a - b + parts.first + numbers[2] + serial();
}

int other_files(struct store *store, struct cursor *cursor) {
  int value = 0;
  assert(store_put(store, 1, 2));  // changes
  assert(store_put_both(store, 3));  // changes
  assert(store_drop(store, 1));  // changes
  assert(store_get(store, 3, &value));  // changes
  assert(store_probe(store, 3));  // changes
  assert(store_rename(store, "new") == 3);  // changes
  assert(store_check(store, 1));  // changes
  assert(mark_all(store->first));  // changes
  assert(store_find(store, 3)->value++ >= 0);  // changes
  assert(cursor_next(cursor) == '[');  // changes
  assert(next_ticket() > 0);  // changes
  assert(store_has(store, 3));  // harmless
  assert(store_get(store, 3, NULL));  // harmless
  assert(store_count(store) == store->size);  // harmless
  assert(store_is_sorted(store));  // harmless
  assert(store_is_sound(store));  // harmless
  assert(store_sum_of_copy(store) >= 0);  // harmless
  assert(store_check(store, 0));  // harmless
  assert(store_find(store, 3) != NULL);  // harmless
  assert(cursor_peek(cursor) != 0);  // harmless
  assert(cursor_words(*cursor) < 9);  // harmless
  assert(tickets_given() >= 0);  // harmless
  return value;
}

void only_for_asserts(struct store *store, int count) {
  int value;
  assert(store_get(store, 1, &value) && value > 0);  // harmless
#ifndef NDEBUG
  int rounds = 0;
#endif
  while (count--) {
    assert(++rounds < 1000);  // harmless
  }
}

int atomics(atomic_int *users) {
  assert(atomic_fetch_add(users, 1) >= 0);  // changes
  assert(atomic_load(users) > 0);  // harmless
  return *users;
}
