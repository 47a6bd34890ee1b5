#pragma once
#include <assert.h>

namespace tiles {

// A view of pixels: rank 2 for gray images, rank 3 for images with channels.
struct Grid {
  unsigned char *data;
  unsigned rank;
  unsigned extent[3];

  template <class... Index> unsigned char &at(Index... index) const {
    assert(sizeof...(Index) == rank);
    unsigned offset = 0, axis = 0;
    ((offset = offset * extent[axis++] + index), ...);
    return data[offset];
  }

  unsigned channels() const { return rank == 3 ? extent[2] : 1; }
};

unsigned sum(const Grid &grid);
unsigned peak(const Grid &grid);
void invert(const Grid &grid);

} // namespace tiles
