; RUN: opt -load-pass-plugin=%plugin -passes=count-calls -disable-output %s 2>&1 | FileCheck %s
; CHECK: caller:

declare void @callee(i32)
declare i32 @personality(...)

define void @caller() personality ptr @personality {
  invoke void @callee(i32 1) to label %done unwind label %caught
done:
  ret void
caught:
  %exception = landingpad { ptr, i32 } cleanup
  ret void
}
