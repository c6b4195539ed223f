#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# A function moves only if every way into it, every way out and every byte that it takes is known.

load ../support/common
load ../support/kernel

FIXTURES=$ROOT/tests/fixtures/kernel

setup_file() {
	need llvm-bolt-22
	cd "$BATS_FILE_TMPDIR" || return
	gcc -c "$FIXTURES/hazards.S" -o hazards.o
	EXTRA_OBJECT=$PWD/hazards.o fixture vmlinux
	kprof optimize vmlinux --profile vmlinux.fdata -o optimized --json >summary.json
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{vmlinux,vmlinux.fdata,optimized,summary.json} .
}

# all_are OUTCOME FUNCTION...
all_are() {
	local name
	for name in "${@:2}"; do
		same "$name $1" "$name $(outcome "$name")"
	done
}

# prefixed -DVARIANT...: optimises prefixes.S, and prints the outcome and the bytes of the prefix.
prefixed() {
	gcc -c "$@" "$FIXTURES/prefixes.S" -o prefixes.o
	link_kernel prefixed prefixes.o
	echo '1 grows 7 1 grows c 0 1000' >prefixed.fdata
	rm -f out
	if kprof optimize prefixed --profile prefixed.fdata -o out >/dev/null 2>err; then
		cmp -i "$(file_offset out "$(address out untyped -16)")" -n 16 prefixed out
		echo optimized
	else
		sed -n 's/^kprof: error: //; T; s/.*the main reason: //; p' err
	fi
}

@test "code that depends on its own layout computes the same afterwards" {
	behaves_the_same vmlinux optimized
	grep -qx 'entered_by_table 104 100 100 100 100 100' after.txt
	grep -qx 'warn_runs_on 7 101 102 103 104 105' after.txt
}

@test "an indirect jump that is not shown to leave keeps its function, in any disguise" {
	all_are indirect-jump entry_offset through_thunk conditional_thunk by_return by_call biased \
		reloaded from_return_address
}

@test "a code address that is computed keeps its function, whoever computes and whoever jumps" {
	all_are computed-address helper_jumps helper_adds base_in_data entered_by_offset \
		entered_from_afar entered_by_table
}

@test "a last call that may return, or a last WARN, keeps its function" {
	all_are irregular {call,tail,chain,static_call,warn}_runs_on
}

@test "a BUG, a call that never returns, a tail call and a compared address keep nothing" {
	all_are optimized ends_in_bug ends_in_panic calls_through_member compares_own_address
}

@test "a function grows into alignment, and never into the next one's prefix" {
	for variant in -DHASH_SIZE=5 -DHASH_SIZE=16 -DNO_SYMBOLS '-DHASH_SIZE=5 -DLONG_NOPS'; do
		# shellcheck disable=SC2086
		same "$variant: no better order fits in its place" "$variant: $(prefixed $variant -DSPARE=0)"
		# shellcheck disable=SC2086
		same "$variant: optimized" "$variant: $(prefixed $variant -DSPARE=4)"
	done
}

@test "a kernel with a map of code offsets that has no relocations is refused" {
	echo offsets >map
	for section in .BTF.inline .BTF.inline.link .sframe; do
		objcopy --add-section $section=map vmlinux mapped
		run -1 kprof optimize mapped --profile vmlinux.fdata -o out
		says "$section holds offsets into the code"
		[ ! -e out ]
	done
}
