#pragma once
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace shop {

class Shelf {
 public:
  bool add(const std::string& item);
  bool restock(const std::vector<std::string>& items);
  bool has(const std::string& item) const;
  bool is_tidy();
  int size() const;
  int weight() const;
  std::string describe() const;
  bool list(std::vector<std::string>& names) const;
  int visits() { return visits_; }
  int visit() { return ++visits_; }

 private:
  std::map<std::string, int> items_;
  int visits_ = 0;
  mutable std::mutex lock_;
  mutable int weight_ = -1;
};

struct Counter {
  int value = 0;
  Counter& operator++() { ++value; return *this; }
  Counter operator+(int more) const { Counter sum = *this; sum.value += more; return sum; }
  bool operator==(const Counter& other) const { return value == other.value; }
};

template <class T>
struct Stack {
  T items[8] = {};
  int height = 0;
  bool push(T item) { items[height++] = item; return height < 8; }
  T pop() { return items[--height]; }
  T& top() { return items[height - 1]; }
};

}  // namespace shop
