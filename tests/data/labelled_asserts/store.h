#pragma once
#include <stddef.h>

struct entry { int key, value; struct entry *next; };
struct stats { unsigned hits, misses; };
struct store { struct entry *first; struct stats *stats; size_t size; int sorted; char name[16]; };
struct cursor { const char *at; int line; };

int store_put(struct store *store, int key, int value);
int store_put_both(struct store *store, int key);
int store_drop(struct store *store, int key);
int store_get(const struct store *store, int key, int *value);
int store_has(const struct store *store, int key);
int store_probe(struct store *store, int key);
size_t store_count(struct store *store);
int store_is_sorted(struct store *store);
int store_is_sound(struct store *store);
int store_sum_of_copy(struct store *store);
int store_rename(struct store *store, const char *name);
int store_check(struct store *store, int repair);
struct entry *store_find(struct store *store, int key);
int cursor_next(struct cursor *cursor);
int cursor_peek(struct cursor *cursor);
int cursor_words(struct cursor cursor);
int next_ticket(void);
int tickets_given(void);
int tally_step(int by);
