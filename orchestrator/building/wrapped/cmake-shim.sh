#!/bin/sh
# Runs CMake. Where that configures a tree, the cell's variables come last, and so win.
for word in "$@"; do
  case $word in
    --build | --install | --workflow | -E | -P | -N | --version | -version | --help* | --find-package | --list-presets*)
      exec @CMAKE@ "$@" ;;
  esac
done
# CMake does not warn of an unused variable that is given twice, as one from CMAKE_ARGS would be.
for word in "$@"; do
  shift
  case $word in
    @ANY_DEFINITION@) ;;
    *) set -- "$@" "$word" ;;
  esac
done
echo >>@RUNS@
exec @CMAKE@ "$@" @DEFINITIONS@
