#include <assert.h>
#include <tiles/pool.hpp>

namespace tiles {

unsigned Pool::take() {
  unsigned tile = 0;
  while (used_ >> tile & 1) ++tile;
  used_ |= 1ul << tile;
#ifndef NDEBUG
  ++on_loan_;
#endif
  return tile;
}

void Pool::give_back(unsigned tile) {
#ifndef NDEBUG
  assert(on_loan_ > 0);
  --on_loan_;
#endif
  used_ &= ~(1ul << tile);
}

} // namespace tiles
