"""The ctest runner, and the files that CMake writes for ctest."""
