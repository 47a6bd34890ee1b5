#include <assert.h>
#include <tiles/palette.hpp>

namespace tiles {

Palette::Cursor Palette::add(unsigned color) {
  colors_[size_] = color;
#if TILES_ABI_CHECKS
  return {size_++, ++epoch_};
#else
  return {size_++};
#endif
}

unsigned Palette::color(Cursor cursor) const {
#if TILES_ABI_CHECKS
  assert(cursor.epoch == epoch_ && "stale cursor");
#endif
  return colors_[cursor.index];
}

} // namespace tiles
