#include "shop.hpp"

#include <algorithm>
#include <iostream>
#include <sstream>

namespace shop {

bool Shelf::add(const std::string& item) { return items_.emplace(item, 1).second; }

bool Shelf::restock(const std::vector<std::string>& items) {
  return std::all_of(items.begin(), items.end(), [this](const std::string& item) { return add(item); });
}

bool Shelf::has(const std::string& item) const { return items_.find(item) != items_.end(); }

bool Shelf::is_tidy() {
  for (auto& [name, count] : items_) {
    if (count < 0) {
      std::cerr << name << " is overdrawn\n";
      return false;
    }
  }
  return true;
}

int Shelf::size() const {
  std::lock_guard<std::mutex> guard(lock_);
  return static_cast<int>(items_.size());
}

int Shelf::weight() const {
  if (weight_ < 0) weight_ = static_cast<int>(items_.size()) * 2;
  return weight_;
}

std::string Shelf::describe() const {
  std::ostringstream text;
  for (const auto& item : items_) text << item.first << ' ';
  return text.str();
}

bool Shelf::list(std::vector<std::string>& names) const {
  for (const auto& item : items_) names.push_back(item.first);
  return !names.empty();
}

}  // namespace shop
