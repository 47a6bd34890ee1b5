#pragma once
#include <tiles/config.hpp>

namespace tiles {
inline namespace TILES_ABI {

// Adding a color invalidates all cursors.
class Palette {
public:
  struct Cursor {
    unsigned index;
#if TILES_ABI_CHECKS
    unsigned epoch;
#endif
  };

  Cursor add(unsigned color);
  unsigned color(Cursor cursor) const;

private:
  unsigned colors_[256];
  unsigned size_ = 0;
#if TILES_ABI_CHECKS
  unsigned epoch_ = 0;
#endif
};

} // namespace TILES_ABI
} // namespace tiles
