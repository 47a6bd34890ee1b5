; RUN: opt -load-pass-plugin=%plugin -passes=count-calls -disable-output %s 2>&1 | FileCheck %s
; CHECK: caller: 2

declare void @callee(i32, i32)

define void @caller() {
  call void @callee(i32 1, i32 2)
  ret void
}
