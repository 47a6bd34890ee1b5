"""Caches CMake's feature checks and its identification of compilers, for all cells and runs."""
