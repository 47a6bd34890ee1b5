#include <tiles/pool.hpp>

int main() {
  tiles::Pool pool;
  const unsigned tile = pool.take();
  pool.give_back(tile);
  return !pool.is_blank(tile);
}
