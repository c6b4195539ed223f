#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# Generated programs, run before and after `optimize`; and that this test can fail.

load ../support/common
load ../support/kernel

DIFFERENTIAL=$ROOT/tests/differential

# try_optimiser SCRIPT: runs a small image past an optimiser that is SCRIPT. $2 is its input, $6 its output.
# With seed 6, functions have prefix padding, and nine bytes of endbr64 and ftrace site.
try_optimiser() {
	need gcc ld.lld
	printf '#!/bin/bash\n%s\n' "$1" >optimizer
	chmod +x optimizer
	COMPILERS=gcc KINDS=plain PER_IMAGE=10 KPROF=./optimizer run -1 "$DIFFERENTIAL/run" "$BUILD" . 6 10
}

# spoil FUNCTION OFFSET BYTES: tries an optimiser that writes those bytes.
spoil() {
	export -f poke file_offset address
	try_optimiser "cp \$2 \$6 && poke \$6 $1 $2 '$3'"
}

# Between them, these ten seeds make each of make-image's choices.
@test "generated programs compute the same after optimize" {
	need gcc clang ld.lld llvm-bolt-22
	COMPILERS='gcc clang' PER_IMAGE=120 run -0 "$DIFFERENTIAL/run" "$BUILD" . 2045 1200
	says '10 images, 0 failed'
	echo "# $output" >&3
}

@test "generated modules compute the same after optimize, whole and split" {
	need gcc clang ld.lld llvm-bolt-22
	export FORM=module COMPILERS='gcc clang' PER_IMAGE=80
	run -0 "$DIFFERENTIAL/run" "$BUILD" . 2045 160
	says '2 images, 0 failed'
	run -0 "$DIFFERENTIAL/run" "$BUILD" . 2047 320 --split
	says '4 images, 0 failed'
}

@test "generated kernels compute the same when they are optimised before their link" {
	need gcc clang ld.lld llvm-bolt-22
	FORM=object COMPILERS='gcc clang' PER_IMAGE=80 run -0 "$DIFFERENTIAL/run" "$BUILD" . 2049 480
	says '6 images, 0 failed'
}

# In this seed, a feature test jumps to a jump that the new order removes and then adds again.
@test "a function that moves in its old order keeps the targets of the jumps into it" {
	need clang llvm-bolt-22
	FORM=module COMPILERS=clang run -0 "$DIFFERENTIAL/run" "$BUILD" . 21 1
	says '1 images, 0 failed'
}

@test "a wrong result fails the run, which names the seed and the function and keeps the files" {
	spoil f9_plain 9 '\x31\xc0\xc3'
	says 'seed 6: differs: f9_plain gives 0/0 for'
	says '10 functions generated, 1 rewritten, 1 of those ran, 1 differ'
	[ -s 6/program.c ]
	[ -s 6/optimized ]
}

@test "a crash and a hang are differences" {
	spoil f9_plain 9 '\xcc'
	says 'f9_plain gives TRAP'
	spoil f9_plain 9 '\xeb\xfe'
	says 'f9_plain gives HANG'
}

@test "prefix padding that is not NOPs is a difference" {
	spoil f9_plain -1 '\xcc'
	says 'f9_plain has lost the NOPs of its prefix padding'
}

@test "a refusal fails the run" {
	try_optimiser 'echo no reason >&2; exit 1'
	says 'seed 6: optimize refuses a sound image'
	says 'seed 6: no reason'
}

@test "an optimiser that rewrites nothing fails the run" {
	try_optimiser 'cp "$2" "$6"'
	says '0 failed; 10 functions generated, 0 rewritten'
	says 'too few functions'
}

@test "a module whose functions only shift counts as not rewritten" {
	FORM=module try_optimiser 'echo ".fill 4096" | as -o pad.o && ld -r -z noexecstack pad.o "$2" -o "$6"'
	says '0 failed; 10 functions generated, 0 rewritten'
}

@test "a seed gives the same image in any directory" {
	need gcc clang ld.lld
	for seed in 3 4; do
		PER_IMAGE=10 "$DIFFERENTIAL/make-image" "$BUILD" $seed one
		PER_IMAGE=10 "$DIFFERENTIAL/make-image" "$BUILD" $seed another
		cmp one/vmlinux another/vmlinux
	done
}
