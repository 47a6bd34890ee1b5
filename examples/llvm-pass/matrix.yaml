# A pass plug-in for Debian's LLVM 16, with one planted bad cast. It needs llvm-16-dev and llvm-16-tools.
root: .
build_types: [Release, RelWithAsserts]
cmake: {LLVM_DIR: /usr/lib/llvm-16/lib/cmake/llvm}
tests:
  - {runner: lit, program: /usr/lib/llvm-16/build/utils/lit/lit.py, args: ["{build}/test"]}
known:
  - {kind: assertion, file: CountCalls.cpp, test: "*invoke.ll", reason: "an invoke is cast to a call"}
