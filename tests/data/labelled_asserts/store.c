#include "store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int tickets;

int next_ticket(void) { return ++tickets; }
int tickets_given(void) { return tickets; }

struct entry *store_find(struct store *store, int key) {
  struct entry *entry = store->first;
  while (entry && entry->key != key) entry = entry->next;
  return entry;
}

int store_put(struct store *store, int key, int value) {
  struct entry *entry = malloc(sizeof *entry);
  if (!entry) return 0;
  entry->key = key;
  entry->value = value;
  entry->next = store->first;
  store->first = entry;
  store->size++;
  return 1;
}

int store_put_both(struct store *store, int key) { return store_put(store, key, 0) && store_put(store, -key, 0); }

int store_drop(struct store *store, int key) {
  for (struct entry **link = &store->first; *link; link = &(*link)->next) {
    if ((*link)->key == key) {
      struct entry *gone = *link;
      *link = gone->next;
      free(gone);
      return 1;
    }
  }
  return 0;
}

int store_get(const struct store *store, int key, int *value) {
  for (const struct entry *entry = store->first; entry; entry = entry->next) {
    if (entry->key == key) {
      if (value) *value = entry->value;
      return 1;
    }
  }
  return 0;
}

int store_has(const struct store *store, int key) {
  int value;
  return store_get(store, key, &value);
}

int store_probe(struct store *store, int key) {
  int found = store_has(store, key);
  store->stats->hits += found;
  return found;
}

unsigned store_hits(const struct store *store) { return store->stats->hits; }

size_t store_count(struct store *store) {
  size_t count = 0;
  for (struct entry *entry = store->first; entry; entry = entry->next) count++;
  return count;
}

static int ascends(struct entry *entry) { return !entry || !entry->next || (entry->key < entry->next->key && ascends(entry->next)); }

int store_is_sorted(struct store *store) { return ascends(store->first); }

int store_is_sound(struct store *store) {
  if (store_count(store) == store->size) return 1;
  fprintf(stderr, "%s has lost an entry\n", store->name);
  return 0;
}

int store_sum_of_copy(struct store *store) {
  int *values = calloc(store->size + 1, sizeof *values), *end = values, sum = 0;
  for (struct entry *entry = store->first; entry; entry = entry->next) *end++ = entry->value;
  while (end > values) sum += *--end;
  free(values);
  return sum;
}

int store_rename(struct store *store, const char *name) { return snprintf(store->name, sizeof store->name, "%s", name); }

int store_check(struct store *store, int repair) {
  size_t count = store_count(store);
  if (count != store->size && repair) store->size = count;
  return count == store->size;
}

int cursor_next(struct cursor *cursor) { return *cursor->at++; }

int cursor_peek(struct cursor *cursor) {
  struct cursor ahead = *cursor;
  return cursor_next(&ahead);
}

int cursor_words(struct cursor cursor) {
  int words = 0;
  while (*cursor.at) words += cursor_next(&cursor) == ' ';
  return words;
}
