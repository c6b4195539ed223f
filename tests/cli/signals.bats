#!/usr/bin/env bats
# What a parent process leaves to kprof.

load ../support/common

@test "a child's exit status is read although the parent ignores SIGCHLD" {
	need llvm-bolt-22
	"$ROOT/tests/fixtures/kernel/build" vmlinux
	run -0 env --ignore-signal=CHLD "$KPROF" optimize vmlinux --profile vmlinux.fdata -o optimized
}
