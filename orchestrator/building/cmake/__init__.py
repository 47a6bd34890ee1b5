"""The CMake builder. Its trees are built by ninja."""
