#include <assert.h>
#include <tiles/palette.hpp>

int main() {
  tiles::Palette palette;
  [[maybe_unused]] const auto coral = palette.add(0xff7f50);
  assert(palette.color(coral) == 0xff7f50);
}
