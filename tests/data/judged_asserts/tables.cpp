#include <cassert>
#include <functional>
#include <map>
#include <set>

struct Graph {
  std::map<int, std::set<int>> before;
  std::map<int, int> ids;
  bool link(int from, int to) { before[to].insert(from); return true; }
  int getId(int key) { return ids.emplace(key, 1).first->second; }
};

static bool are_distinct(const int *keys) {
  std::map<int, int> seen;
  return ++seen[keys[0]] == 1 && ++seen[keys[1]] == 1;
}

void callbacks(Graph &graph, std::function<bool(Graph &)> edit, std::function<bool(const Graph &)> look) {
  assert(edit(graph));  // possible
  assert(look(graph));  // unknown
}

void subscripts(Graph &graph, std::map<int, int> &counts, const int *keys) {
  assert(graph.link(1, 2));  // changes
  assert(counts[1]++ == 0);  // changes
  assert(counts[1] == 1);  // unknown
  assert(graph.getId(3));  // unknown
  assert(are_distinct(keys));  // none
}
