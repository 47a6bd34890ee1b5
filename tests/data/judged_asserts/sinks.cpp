#include "sinks.hpp"

namespace {

struct Nowhere : Sink {
  bool put(Span) override { return true; }
  long room() const override { return 1; }
  bool isOpen() override { return true; }
};

struct Counting final : Nowhere {
  bool put(Span text) override { return (size += text.size) > 0; }
  bool isOpen() override { return ++questions > 0; }
  bool migrate() override;
  long size = 0, questions = 0;
};

}  // namespace

bool moveElsewhere(Sink &sink);
bool Counting::migrate() { return moveElsewhere(*this); }
Sink::~Sink() {}
Sink *counting() { return new Counting; }
