#include <tiles/pool.hpp>

int main() {
  tiles::Pool pool;
  const unsigned first = pool.take();
  pool.take();
  pool.give_back(first);
  return pool.take() != first;
}
