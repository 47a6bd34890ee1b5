#include <tiles/layer.hpp>

int main() {
  tiles::TextLayer caption{{tiles::Kind::text}, "north"};
  tiles::Layer &layer = caption;
  return tiles::narrow<tiles::TextLayer>(layer).text[0] != 'n';
}
