# Each assert's line ends in the effect that it must be given. The labels are a language model's.
cmake_minimum_required(VERSION 3.20)
project(libraries C CXX)
set(CMAKE_CXX_STANDARD 17)
add_library(libraries system.c gpu.c standard.cpp)
target_compile_definitions(libraries PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
