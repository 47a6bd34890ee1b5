"""Turns an unknown CMake project into a working matrix."""
