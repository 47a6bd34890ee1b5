cmake_minimum_required(VERSION 3.20)
project(tiles VERSION 0.3 LANGUAGES CXX)

option(TILES_ABI_CHECKS "Keep state in public types that detects stale cursors" OFF)
configure_file(include/tiles/config.hpp.in generated/tiles/config.hpp)

add_library(tiles SHARED src/filters.cpp src/palette.cpp src/pool.cpp src/binding.cpp)
target_compile_features(tiles PUBLIC cxx_std_17)
target_include_directories(tiles PUBLIC include ${PROJECT_BINARY_DIR}/generated)

enable_testing()
function(tiles_test program)
  add_executable(${program}_test tests/${program}_test.cpp)
  target_link_libraries(${program}_test PRIVATE tiles)
  foreach(case IN LISTS ARGN)
    add_test(NAME ${program}.${case} COMMAND ${program}_test ${case})
  endforeach()
endfunction()

tiles_test(filters sum_gray sum_rgb peak_gray peak_rgb invert_gray invert_rgb)
tiles_test(palette lookup add_while_reading)
tiles_test(pool reuse)
tiles_test(layers text)
