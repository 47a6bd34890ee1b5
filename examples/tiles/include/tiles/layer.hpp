#pragma once
#include <assert.h>

namespace tiles {

enum class Kind { raster, text };

struct Layer {
  Kind kind;
};

struct RasterLayer : Layer {
  static bool matches(const Layer &layer) { return layer.kind == Kind::raster; }
  int width;
};

struct TextLayer : Layer {
  const char *text;
};

template <class Derived> Derived &narrow(Layer &layer) {
  assert(Derived::matches(layer));
  return static_cast<Derived &>(layer);
}

} // namespace tiles
