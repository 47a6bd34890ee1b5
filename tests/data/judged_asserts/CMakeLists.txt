# Each assert's line ends in the verdict that it must get: `changes`, `possible`, `unknown` or `none`.
cmake_minimum_required(VERSION 3.20)
project(judged C CXX)
set(CMAKE_CXX_STANDARD 17)
add_library(judged proof.c pointers.c drivers.c library.c classes.cpp sinks.cpp tables.cpp)
