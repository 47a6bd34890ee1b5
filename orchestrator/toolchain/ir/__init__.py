"""Reads the intermediate code of gcc and clang into one form."""
