# Each assert's line ends in its label, `changes` or `harmless`. The labels are a language model's.
cmake_minimum_required(VERSION 3.20)
project(labelled C CXX)
set(CMAKE_CXX_STANDARD 17)
add_library(labelled store.c tally.c plain.c system.c shop.cpp classes.cpp standard.cpp)
