#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof btf`, against what pahole itself makes of the second link.

load ../support/common

# link NAME PADDING: two files that each have a static per-CPU `count`, with a gap between them.
link() {
	local part
	for part in one two; do
		gcc -g -c -x c - -o $part.o <<-END
			#define PER_CPU __attribute__((used, section(".data..percpu")))
			static PER_CPU struct $part { long a[2]; enum { ${part}_value } e; } count;
			PER_CPU long ${part}_total;
			long $part(int (*f)(void)) { return f() + count.a[0]; }
		END
	done
	printf '.section .data..percpu, "aw"; .skip %d\n' "$2" | as -o gap.o
	echo 'SECTIONS { .data..percpu 0 : { *(.data..percpu) } .text 0x100000 : { *(.text) } }' >script
	ld -z noexecstack -T script -e one one.o gap.o two.o -o "$1"
	pahole --btf_encode_detached="$1.btf" "$1"
}

setup() {
	need pahole
	cd "$BATS_TEST_TMPDIR" || return
	link first 64
	link second 4096
}

@test "the result is what pahole makes of the other link, in both directions" {
	run -1 cmp first.btf second.btf
	kprof btf second first.btf -o out
	cmp second.btf out
	kprof btf first second.btf -o - | cmp first.btf -
}

@test "a link of other objects is refused, and so is every truncation" {
	objcopy --redefine-sym two_total=renamed second other
	run -1 kprof btf other first.btf -o out
	says 'has no variable two_total'
	for size in $(seq 0 37 $(($(wc -c <first.btf) - 1))); do
		head -c "$size" first.btf >short
		run -2 kprof btf second short -o out
		says 'short: is not BTF'
	done
	[ ! -e out ]
}
