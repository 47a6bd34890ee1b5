#include <string.h>
#include <tiles/palette.hpp>

int main(int, char **argv) {
  tiles::Palette palette;
  const auto teal = palette.add(0x008080);
  if (!strcmp(argv[1], "add_while_reading")) palette.add(0xff7f50);
  return palette.color(teal) != 0x008080;
}
