#pragma once

namespace tiles {

// Hands out the numbers of tile buffers.
class Pool {
public:
  unsigned take();
  void give_back(unsigned tile);

private:
#ifndef NDEBUG
  unsigned long on_loan_ = 0;
#endif
  unsigned long used_ = 0;
};

} // namespace tiles
