// The C interface that python/tiles.py loads.
#include <tiles/grid.hpp>

extern "C" unsigned tiles_sum(unsigned char *data, unsigned rows, unsigned columns, unsigned channels) {
  return tiles::sum({data, channels > 1 ? 3u : 2u, {rows, columns, channels}});
}
