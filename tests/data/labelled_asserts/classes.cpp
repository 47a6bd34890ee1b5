#include <cassert>

#include "shop.hpp"

using namespace shop;

namespace {

struct Source {
  virtual ~Source() = default;
  virtual int take() = 0;
  virtual int left() const = 0;
};

struct Countdown : Source {
  int rest = 3;
  int take() override { return rest--; }
  int left() const override { return rest; }
};

class Parser {
 public:
  int parse() {
    assert(accept('{'));  // changes
    assert(sees('a'));  // harmless
    return position_;
  }

 private:
  bool sees(char wanted) { return text_[position_] == wanted; }
  bool accept(char wanted) { return sees(wanted) && ++position_; }
  const char* text_ = "{a}";
  int position_ = 0;
};

bool halve(int& number) { number /= 2; return true; }
bool halves_a_copy(int number) { return halve(number) && number > 0; }
bool takes_a_copy(Stack<int> stack) { return stack.pop() > 0; }
constexpr int square(int side) { int area = side; area *= side; return area; }

}  // namespace

int members(Shelf& shelf, const std::vector<std::string>& delivery) {
  std::vector<std::string> names;
  assert(shelf.add("tea"));  // changes
  assert(shelf.restock(delivery));  // changes
  assert(shelf.visit() > 0);  // changes
  assert(shelf.list(names));  // changes
  assert(shelf.has("tea"));  // harmless
  assert(shelf.is_tidy());  // harmless
  assert(shelf.visits() > 0);  // harmless
  assert(shelf.size() > 0);  // harmless
  assert(shelf.weight() > 0);  // harmless
  assert(!shelf.describe().empty());  // harmless
  assert(Shelf().add("milk"));  // harmless
  return static_cast<int>(names.size()) + Parser().parse();
}

int templates(Stack<int>& stack, Counter& counter, int number) {
  assert(stack.push(1));  // changes
  assert(stack.pop() == 1);  // changes
  assert((++counter).value > 0);  // changes
  assert(halve(number));  // changes
  assert(stack.top() >= 0);  // harmless
  assert(takes_a_copy(stack));  // harmless
  assert(!(counter + 1 == counter));  // harmless
  assert(halves_a_copy(number));  // harmless
  assert(square(number) >= 0);  // harmless
  return number;
}

int lambdas(int calls) {
  auto count = [&] { return ++calls; };
  auto twice = [=] { return calls * 2; };
  assert(count() > 0);  // changes
  assert([&] { calls += 2; return true; }());  // changes
  assert(twice() >= 0);  // harmless
  assert([=]() mutable { return ++calls > 0; }());  // harmless
  assert([&] { int sum = 0; for (int i = 0; i < calls; ++i) sum += i; return sum >= 0; }());  // harmless
  return calls;
}

int captures(Stack<int>& stack) {
  int tries = 0;
  Stack<int> own;
  auto add = [&](int item) { return stack.push(item); };
  auto add_own = [&](int item) { return own.push(item); };
  auto is_early = [&] { return ++tries < 3; };
  assert(add(1));  // changes
  assert(add_own(1));  // changes
  assert(is_early());  // harmless
  return own.height;
}

struct Seen {
  Seen() : keys(new int[1]) {}
  ~Seen() { delete[] keys; }
  bool add(int key) {
    delete[] keys;
    keys = new int[1]{key};
    return key > 0;
  }
  int* keys;
};

void only_for_asserts(int count) {
  Seen seen;
  while (count--) assert(seen.add(count));  // harmless
}

int virtuals(Source& source) {
  assert(source.take() > 0);  // changes
  assert(source.left() >= 0);  // harmless
  return source.left();
}

int run_virtuals() {
  Countdown countdown;
  assert(countdown.take() == 3);  // changes
  return virtuals(countdown);
}
