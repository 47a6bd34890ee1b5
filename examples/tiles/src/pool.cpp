#include <assert.h>
#include <tiles/pool.hpp>

namespace tiles {

unsigned Pool::take() {
  unsigned tile = 0;
  while (used_ >> tile & 1) ++tile;
  used_ |= 1ul << tile;
  painted_ |= 1ul << tile;
#ifndef NDEBUG
  ++on_loan_;
#endif
  return tile;
}

bool Pool::wipe(unsigned tile) {
  painted_ &= ~(1ul << tile);
  return used_ >> tile & 1;
}

void Pool::give_back(unsigned tile) {
  assert(wipe(tile));
#ifndef NDEBUG
  assert(on_loan_ > 0);
  --on_loan_;
#endif
  used_ &= ~(1ul << tile);
}

} // namespace tiles
