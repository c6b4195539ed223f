#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Each parser keeps the properties in tests/fuzz/ on a fixed series of damaged inputs.

load ../support/common

setup_file() {
	"$ROOT/tests/fuzz/seeds" "$BUILD" "$BATS_FILE_TMPDIR"
}

# survives TARGET RUNS
survives() {
	local seeds=("$BATS_FILE_TMPDIR/$1"/*)
	same $(($2 + ${#seeds[@]})) "$(FUZZ_KERNEL=$BATS_FILE_TMPDIR/vmlinux "$BUILD/tests/fuzz/$1" "$2" "${seeds[@]}")"
}

@test "damaged recordings" {
	survives perfdata 1500
}

@test "damaged profiles and meta files" {
	survives fdata 10000
	survives meta 5000
	survives blocks 10000
}

@test "damaged kallsyms and pre-aggregated text" {
	survives kallsyms 5000
	survives preaggregated 1500
}

@test "damaged ELF files" {
	survives elf 1500
}

@test "damaged kernels, through check and verify" {
	survives tables 600
}

@test "damaged DWARF" {
	survives dwarf 800
}
