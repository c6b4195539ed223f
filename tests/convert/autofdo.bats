#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof convert --format autofdo`, against llvm-profgen and Clang.

load ../support/common
load ../support/recorded

FLOW_SENSITIVE=(-mllvm -enable-fs-discriminator=true -mllvm -improved-fs-discriminator=true)

# traced FLAG...: builds "program" with Clang, and steps through it into "script" and "perf.data".
traced() {
	need clang-19 llvm-profgen-19
	clang-19 -O2 -no-pie "$@" "$FIXTURE/inlined.c" -o program
	trace_branches 20000 ./program
	make_recording perf.data 'arch x86_64' "build-id $PWD/program $(build_id program)" "$(cat script)"
}

as_text() {
	llvm-profdata-19 merge --sample --text "$1" -o -
}

# equals_profgen: llvm-profgen gets the same branches, as `perf script` would print them.
equals_profgen() {
	kprof convert program -p perf.data --format autofdo -o ours
	awk '$1 == "sample" { printf "%16s", substr($2, 3); for (i = NF; i > 2; i--) printf " %s/P/-/-/0 ", $i; print "" }' \
		script >branches
	llvm-profgen-19 --binary program --perfscript branches --format text -o theirs 2>profgen.log
	diff <(as_text theirs) <(as_text ours)
	grep -E '^  +[0-9.]+: inner:[1-9]' ours
	grep -E ' (twice:[0-9]+ thrice|thrice:[0-9]+ twice):[0-9]+$' ours
}

@test "inline stacks, call targets and duplication factors are llvm-profgen's" {
	traced -gmlt -fdebug-info-for-profiling
	equals_profgen
}

@test "so are flow-sensitive discriminators, with full DWARF of either version" {
	for version in 4 5; do
		traced -gdwarf-$version -fdebug-info-for-profiling "${FLOW_SENSITIVE[@]}"
		equals_profgen
	done
	kprof convert program -p perf.data --format autofdo -o ours --json | jq -e '.autofdo.flow_sensitive'
}

@test "a discriminator may have all 32 bits, as in a kernel" {
	traced -fno-pie -gmlt -fdebug-info-for-profiling "${FLOW_SENSITIVE[@]}"
	clang-19 -O2 -fno-pie -gmlt -fdebug-info-for-profiling "${FLOW_SENSITIVE[@]}" -S "$FIXTURE/inlined.c"
	sed -i 's/\(\.loc.* discriminator\) [0-9]*/\1 4026531840/' inlined.s
	clang-19 -no-pie inlined.s -o program
	make_recording perf.data 'arch x86_64' "$(cat script)"
	kprof convert program -p perf.data --format autofdo -o ours
	grep -E '^ +[0-9]\.4026531840: [1-9]' ours
	kprof annotate program work -p perf.data | grep 'inlined.c:29'
}

@test "Clang takes the profile as it is, and promotes the hot indirect call" {
	traced -gmlt -fdebug-info-for-profiling
	kprof convert program -p perf.data --format autofdo -o ours
	clang-19 -O2 -gmlt -Werror -fprofile-sample-use=ours -Rpass='pgo-icall-prom|sample-profile-inline' \
		-c "$FIXTURE/inlined.c" 2>remarks
	grep 'Promote indirect call to twice' remarks
}

@test "several recordings give the sum" {
	traced -gmlt -fdebug-info-for-profiling
	cp perf.data again.data
	kprof convert program -p perf.data --format autofdo -o once
	kprof convert program -p perf.data -p again.data --format autofdo -o both
	diff <(llvm-profdata-19 merge --sample --text once once -o -) <(as_text both)
}

@test "a file without the debug information is refused with the options to set, and nothing is written" {
	record perf.data '' "$LOOP"
	run -1 kprof convert "$VMLINUX" -p perf.data --format autofdo -o out
	says CONFIG_AUTOFDO_CLANG
	traced -gmlt
	run -1 kprof convert program -p perf.data --format autofdo -o out
	says -fdebug-info-for-profiling
	traced -gmlt -fdebug-info-for-profiling
	objcopy --remove-section .debug_line program
	run -1 kprof convert program -p perf.data --format autofdo -o out
	says 'no readable line table'
	[ ! -e out ]
}
