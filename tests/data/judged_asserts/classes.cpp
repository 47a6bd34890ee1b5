#include <cassert>

#include "sinks.hpp"

void virtuals(Sink *sink, Span text) {
  assert(sink->put(text));  // changes
  assert(sink->room() > 0);  // unknown
  assert(sink->isOpen());  // unknown
  assert(sink->migrate());  // possible
  assert((delete sink, true));  // changes
}

namespace vendor {
struct Archive {
  bool commit();
  bool fits(Span text) const;
  bool extract(Span name, long &size) const;
};
bool measure(Span name, const Archive &archive);
}  // namespace vendor

long libraries(vendor::Archive &archive, Span text) {
  long size = 0;
  assert(archive.commit());  // possible
  assert(archive.fits(text));  // unknown
  assert(archive.extract(text, size));  // possible
  assert(vendor::measure(text, archive));  // unknown
  return size;
}

struct Scanner {
  int read = 0, taken = 0;
  void ensureToken() { while (read <= taken) ++read; }
  bool empty() { ensureToken(); return read == taken; }
  bool skip() { ensureToken(); return true; }
};

void put_off(Scanner &scanner) {
  assert(!scanner.empty());  // unknown
  assert(scanner.skip());  // changes
}

struct Change {
  int *undone;
  bool is_kept = false;
  bool keep() { return is_kept = true; }
  ~Change() { *undone += !is_kept; }
};

static void risky(int number) { if (number) throw number; }
static bool counts_failures(int &failures) {
  try { risky(failures); } catch (int) { ++failures; }
  return true;
}
static bool grow(Span &span) { return ++span.size; }

Span unusual(int &failures) {
  Change change{&failures};
  assert(change.keep());  // unknown
  assert(counts_failures(failures));  // unknown
  Span result{};
  assert(grow(result));  // changes
  return result;
}
