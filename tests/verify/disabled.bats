#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# What an optimiser writes without one of its safety rules must be refused, or run the same.

load ../support/common
load ../support/kernel

# refused_by RULE ID...: without that rule, verify gave each of those findings.
refused_by() {
	local line id
	line=$(grep "^$1: " <<<"$output")
	for id in "${@:2}"; do
		[[ "$line " == *" $id "* ]] || same "$1: $id" "$line"
	done
}

@test "without each rule in turn, the miniature kernel is refused or runs the same" {
	need llvm-bolt-22
	gcc -c "$ROOT/tests/fixtures/kernel/hazards.S" -o hazards.o
	EXTRA_OBJECT=$PWD/hazards.o fixture vmlinux -DQUIRKS
	INPUTS=6 run -0 "$ROOT/tests/verify/disabled-rules" "$BUILD" vmlinux vmlinux.fdata
	refused_by origin code.protected
	refused_by patching code.pinned
	refused_by movable code.protected
	refused_by noreturn code.runs-on
	refused_by indirect code.indirect
	refused_by references code.referenced
	refused_by computed code.computed
	refused_by interrupt-shadow code.differs
	refused_by kcfi-window code.kcfi-window
	refused_by adjacent-fixup code.differs
	same "${#lines[@]}" "$(grep -c ' identical;' <<<"$output")"
}

@test "without the rule for prefixes, a function that grows into one is refused" {
	need llvm-bolt-22
	echo '1 grows 7 1 grows c 0 1000' >fdata
	for variant in -DHASH_SIZE=5 -DNO_SYMBOLS '-DHASH_SIZE=5 -DLONG_NOPS'; do
		# shellcheck disable=SC2086
		gcc -c $variant -DSPARE=0 "$ROOT/tests/fixtures/kernel/prefixes.S" -o prefixes.o
		link_kernel before prefixes.o
		"$BUILD/tests/verify/without_rule" prefix before fdata after
		run -1 kprof verify before after
		says prefix
	done
}

@test "without any rule, a generated kernel, module and vmlinux.o are refused or run the same" {
	need gcc ld.lld llvm-bolt-22
	for pair in vmlinux:vmlinux module:module.ko object:original.kernel.o; do
		FORM=${pair%:*} input=${pair#*:}
		FORM=$FORM COMPILERS=gcc PER_IMAGE=60 "$ROOT/tests/differential/make-image" "$BUILD" 2048 .
		"$BUILD/tests/differential/profile" "$input" 1 >fdata
		run -0 "$ROOT/tests/verify/disabled-rules" "$BUILD" "$input" fdata all
		says ' identical;'
		refused_by all code.indirect code.runs-on
	done
}
