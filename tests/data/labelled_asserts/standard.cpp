#include <algorithm>
#include <atomic>
#include <cassert>
#include <functional>
#include <istream>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

bool all_differ(const std::vector<int>& numbers) {
  std::set<int> seen;
  for (int number : numbers) {
    if (!seen.insert(number).second) return false;
  }
  return true;
}

int median(std::vector<int> numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers[numbers.size() / 2];
}

bool is_shared(std::shared_ptr<int> copy) { return copy.use_count() > 1; }

}  // namespace

int containers(std::set<int>& ids, std::unordered_map<int, int>& ages, std::vector<int>& numbers, std::string& text) {
  auto next = numbers.begin();
  assert(ids.insert(1).second);  // changes
  assert(ids.erase(2) == 1);  // changes
  assert(ages.emplace(1, 30).second);  // changes
  assert(numbers.emplace_back(4) == 4);  // changes
  assert(*next++ > 0);  // changes
  assert(std::unique(numbers.begin(), numbers.end()) == numbers.end());  // changes
  assert(!text.append("!").empty());  // changes
  assert(ids.find(1) != ids.end() && ids.count(2) == 0);  // harmless
  assert(ages.at(1) == 30);  // harmless
  assert(numbers[0] <= numbers.back());  // harmless
  assert(std::next(next) != numbers.end());  // harmless
  assert(std::is_sorted(numbers.begin(), numbers.end()));  // harmless
  assert(std::accumulate(numbers.begin(), numbers.end(), 0) > 0);  // harmless
  assert(std::none_of(numbers.begin(), numbers.end(), [](int each) { return each < 0; }));  // harmless
  assert(std::set<int>(numbers.begin(), numbers.end()).size() == numbers.size());  // harmless
  assert(all_differ(numbers));  // harmless
  assert(median(numbers) > 0);  // harmless
  assert((text + "?").substr(1).size() == text.size());  // harmless
  return *next;
}

int streams(std::istream& input, std::ostream& output, const std::string& text) {
  int number = 0;
  std::string line;
  assert(input >> number);  // changes
  assert(std::getline(input, line));  // changes
  assert(output << number);  // changes
  assert(input.good() && !input.eof());  // harmless
  assert(std::stoi(text) > 0);  // harmless
  assert(std::istringstream(text).get() != '#');  // harmless
  return number + static_cast<int>(line.size());
}

int owners(std::unique_ptr<int>& owner, std::shared_ptr<int>& shared, std::weak_ptr<int>& weak, std::optional<int>& slot) {
  assert(owner.get() && *owner > 0);  // harmless
  assert(is_shared(shared));  // harmless
  assert(weak.lock());  // harmless
  assert(slot.value_or(1) > 0);  // harmless
  assert(slot.emplace(2) == 2);  // changes
  assert(owner.release());  // changes
  return *slot;
}

int threads(std::atomic<int>& users, std::atomic<bool>& taken, std::mutex& lock, const std::function<bool()>& is_ready) {
  assert(users.fetch_sub(1) > 0);  // changes
  assert(!taken.exchange(true));  // changes
  assert(lock.try_lock());  // changes
  assert(users.load() >= 0 && taken);  // harmless
  assert(is_ready());  // harmless
  lock.unlock();
  return users;
}
