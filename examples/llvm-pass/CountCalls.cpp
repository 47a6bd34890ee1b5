// A pass that prints how many arguments each function passes on in its calls.
#include "llvm/IR/Instructions.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/PassPlugin.h"

using namespace llvm;

namespace {

unsigned argumentsPassed(const Instruction &Call) {
  // The planted fault: an `invoke` is a CallBase, but no CallInst. Without asserts, it happens to work.
  return cast<CallInst>(Call).arg_size();
}

struct CountCalls : PassInfoMixin<CountCalls> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    unsigned Arguments = 0;
    for (const BasicBlock &Block : F)
      for (const Instruction &I : Block)
        if (isa<CallBase>(I))
          Arguments += argumentsPassed(I);
    outs() << F.getName() << ": " << Arguments << "\n";
    return PreservedAnalyses::all();
  }
};

bool addByName(StringRef Name, FunctionPassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
  if (Name != "count-calls")
    return false;
  Passes.addPass(CountCalls());
  return true;
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "CountCalls", "1",
          [](PassBuilder &Builder) { Builder.registerPipelineParsingCallback(addByName); }};
}
