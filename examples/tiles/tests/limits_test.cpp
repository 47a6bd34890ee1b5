#include <algorithm>

struct Limits {
  static const int widest = 4096;
};

int main(int count, char **) { return std::min(count, Limits::widest) != count; }
