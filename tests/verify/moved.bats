#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Functions at other addresses, in linked and relocatable files that the assembler and linker made.

load ../support/common
load ../support/kernel

FIXTURES=$ROOT/tests/fixtures/kernel
LATER='-DMOVED=.text 1'
APART='-DMOVED=.section .text.hot, "ax"'

# linked OUT [-DVARIANT...]
linked() {
	gcc -c "$FIXTURES/moving.S" -o moving.o "${@:2}"
	link_kernel "$1" moving.o
}

# relocatable OUT [-DVARIANT...]
relocatable() {
	gcc -c -DWITH_ORC "$FIXTURES/moving.S" -o "$1" "${@:2}"
}

# both_refuse RULE -DFAULT
both_refuse() {
	linked before
	linked after "$LATER" "$2"
	verify_refuses "$1"
	relocatable before
	relocatable after "$APART" "$2"
	verify_refuses "$1"
}

@test "functions of a linked file may change places, and their blocks too" {
	linked before
	for order in -DSAME_ORDER -DREORDERED; do
		linked after "$LATER" $order
		(($(address before busy) < $(address before caller)))
		(($(address after busy) > $(address after caller)))
		run -0 kprof verify before after
		says 'verified 6 changed functions'
	done
}

@test "functions of a relocatable file may go to another section, in several parts" {
	relocatable before
	for order in -DSAME_ORDER -DREORDERED -DSPLIT; do
		relocatable after "$APART" $order
		objdump -t after | grep -q 'F .text.hot.* busy$'
		kprof verify before after
	done
	nm after | grep -q busy.cold.0
}

@test "a pointer or a call that did not follow is caught" {
	both_refuse file.stray-change -DSTALE_POINTER
	both_refuse code.differs -DSTALE_CALL
}

@test "a function that leaves its prefix, its range or the code that it runs into is caught" {
	both_refuse code.protected -DLEAVES_PREFIX
	both_refuse code.range -DLEAVES_RANGE
	both_refuse code.runs-on -DTAKES_RUNNER
}

@test "nothing may move once kallsyms is final" {
	linked before -DKALLSYMS
	linked after -DKALLSYMS "$LATER"
	verify_refuses file.symbols
	says kallsyms
}

@test "a branch between sections needs a relocation, even if its bytes happen to reach" {
	relocatable before
	relocatable after "$APART"
	# Where module_place() puts the second section of code, counted from the first.
	offset=$(size -A after | awk '$1 == ".text" { size = $2 + 64 } /text|replacement/ { code += $2 + 64 }
		END { print int((size + 4 * code + 15) / 16) * 16 }')
	relocatable after "$APART" \
		-DDISTANCE=$((offset + $(address after callee) - $(address after caller 5)))
	verify_refuses relocation.lost
	same relocation.lost "$(rules)"
	says 'another section'
}

@test "a relocatable file is no rewrite of a linked one" {
	linked before
	relocatable after
	verify_refuses file.segments
}
