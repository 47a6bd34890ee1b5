#pragma once

namespace tiles {

// Hands out the numbers of tile buffers.
class Pool {
public:
  unsigned take();
  void give_back(unsigned tile);
  bool is_blank(unsigned tile) const { return !(painted_ >> tile & 1); }

private:
  bool wipe(unsigned tile);

#ifndef NDEBUG
  unsigned long on_loan_ = 0;
#endif
  unsigned long used_ = 0;
  unsigned long painted_ = 0;
};

} // namespace tiles
