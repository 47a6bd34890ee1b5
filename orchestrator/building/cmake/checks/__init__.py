"""Answers the feature checks of CMake, and its identification of compilers, from earlier runs of the same."""
