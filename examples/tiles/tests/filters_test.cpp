#include <string.h>
#include <tiles/grid.hpp>

int main(int, char **argv) {
  unsigned char row[] = {1, 2, 3, 4, 5, 6};
  const tiles::Grid gray{row, 2, {1, 6, 1}}, rgb{row, 3, {1, 2, 3}};
  const tiles::Grid &grid = strstr(argv[1], "rgb") ? rgb : gray;
  if (strstr(argv[1], "sum")) return tiles::sum(grid) != 21;
  if (strstr(argv[1], "peak")) return tiles::peak(grid) != 6;
  tiles::invert(grid);
  return row[5] != 249;
}
