#!/bin/sh
# Runs CMake. Where that configures a tree, the cell's variables come last, and so win.
for word in "$@"; do
  case $word in
    --build | --install | --workflow | -E | -P | -N | --version | -version | --help* | --find-package | --list-presets*)
      exec @CMAKE@ "$@" ;;
  esac
done
echo >>@RUNS@
exec @CMAKE@ "$@" @DEFINITIONS@
