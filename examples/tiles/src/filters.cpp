#include <tiles/grid.hpp>
#include <tiles/kernel.hpp>

namespace tiles {

template <class Kernel> static void for_each_sample(const Grid &grid, Kernel kernel) {
  TILES_KERNEL_CHECK(grid.data != nullptr);
  for (unsigned row = 0; row < grid.extent[0]; ++row)
    for (unsigned sample = 0; sample < grid.extent[1] * grid.channels(); ++sample)
      kernel(grid.at(row, sample));
}

unsigned sum(const Grid &grid) {
  unsigned total = 0;
  for_each_sample(grid, [&](unsigned char value) { total += value; });
  return total;
}

unsigned peak(const Grid &grid) {
  unsigned most = 0;
  for_each_sample(grid, [&](unsigned char value) { most = value > most ? value : most; });
  return most;
}

void invert(const Grid &grid) {
  for_each_sample(grid, [](unsigned char &value) { value = 255 - value; });
}

} // namespace tiles
