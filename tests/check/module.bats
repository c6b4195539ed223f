#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later

load ../support/common
load ../support/kernel

# module [-DVARIANT...]: writes fixture.ko.
module() {
	"$ROOT/tests/fixtures/kernel/build-module" fixture.ko "$@"
}

# check_json STATUS [OPTION...]
check_json() {
	run "-$1" --separate-stderr kprof check --json fixture.ko "${@:2}"
}

# offset_in SECTION OFFSET: prints where that byte is in fixture.ko.
offset_in() {
	echo $((0x$(readelf -SW fixture.ko | sed 's/.*\]//' | awk -v name="$1" '$1 == name { print $4 }') + $2))
}

# add_to SECTION OFFSET AMOUNT: changes the 32-bit number there.
add_to() {
	local at value
	at=$(offset_in "$1" "$2")
	value=$(($(od -An -td4 -j "$at" -N4 fixture.ko) + $3))
	printf '%b' "$(printf '\\x%02x' $((value & 255)) $((value >> 8 & 255)) $((value >> 16 & 255)) \
		$((value >> 24 & 255)))" | dd of=fixture.ko bs=1 conv=notrunc status=none seek="$at"
}

# The offsets of an Elf64_Rela's fields, and its size.
PLACE=0 TYPE=8 ADDEND=16 RELA=24

@test "a sound module has its tables ok, and llvm-bolt plays no part" {
	module -DFINEIBT
	check_json 0 --strict
	same '23 ok' "$(jq -r '.tables | "\(length) \(map(.status) | unique | join(","))"' <<<"$output")"
	same '6.12.1-fixture null 0' "$(jq -r '"\(.release) \(.bolt) \(.findings | length)"' <<<"$output")"
	run -0 kprof check fixture.ko
	says 'fixture.ko: a module for Linux 6.12.1-fixture'
	run -2 kprof check fixture.ko --skip-funcs-file skip
	says 'llvm-bolt cannot read a relocatable file'
}

@test "the tables that the loader sorts may be in any order" {
	module
	for swap in '.rela__mcount_loc 1' '.rela.orc_unwind_ip 2'; do
		read -r section other <<<"$swap"
		distance=$(($(od -An -td4 -j "$(offset_in "$section" $((other * RELA + ADDEND)))" -N4 fixture.ko) -
			$(od -An -td4 -j "$(offset_in "$section" $ADDEND)" -N4 fixture.ko)))
		[ "$distance" -gt 0 ]
		add_to "$section" $ADDEND "$distance"
		add_to "$section" $((other * RELA + ADDEND)) "-$distance"
	done
	check_json 0 --strict
}

@test "a damaged relocation of any table fails that table" {
	module -DFINEIBT
	cp fixture.ko sound.ko
	while read -r section index amount rule; do
		cp sound.ko fixture.ko
		add_to ".rela$section" $((index * RELA + ADDEND)) "$amount"
		check_json 1
		finds "$rule"
	done <<-EOF
		.orc_unwind_ip 0 0x100000 orc.range
		.altinstructions 0 1 alternatives.boundary
		.parainstructions 0 1 paravirt.boundary
		__jump_table 0 1 static-keys.boundary
		.static_call_sites 0 1 static-calls.boundary
		.static_call_sites 1 1 static-calls.instruction
		.static_call_sites 1 8 static-calls.key
		__ex_table 0 1 exceptions.boundary
		__bug_table 0 2 bugs.instruction
		.smp_locks 0 1 smp-locks.instruction
		__ksymtab 0 1 exports.target
		.retpoline_sites 0 5 retpoline-sites.missing
		.return_sites 0 1 return-sites.boundary
		.call_sites 0 1 call-sites.boundary
		.ibt_endbr_seal 0 4 endbr-seals.instruction
		__mcount_loc 0 -4 ftrace-sites.instruction
		_kprobe_blacklist 0 1 kprobe-blacklist.target
	EOF
}

@test "an imported key is sound only with its relocation, and a static call's only by its name" {
	module
	add_to .rela__jump_table $((2 * RELA + TYPE)) -24
	check_json 1
	same static-keys.key "$(rules error)"
	module
	objcopy --redefine-sym __SCK__hook=jiffies fixture.ko
	check_json 1
	same static-calls.key "$(rules error)"
	objcopy --redefine-sym jiffies=__SCT__hook fixture.ko
	check_json 0
}

@test "what the loader would refuse is an error" {
	module
	cp fixture.ko sound.ko
	while read -r section offset amount rule; do
		cp sound.ko fixture.ko
		add_to "$section" "$offset" "$amount"
		check_json 1
		same "$rule" "$(rules error)"
	done <<-EOF
		.rela.runnable $TYPE 8 relocations.type
		.rela.runnable $PLACE 0x100000 relocations.range
		.rela.runnable $PLACE 8 relocations.nonzero
		.runnable 0 1 relocations.nonzero
	EOF
	objcopy --set-section-flags .text=alloc,code sound.ko fixture.ko
	check_json 1
	same module.writable-code "$(rules error)"
}

@test "ORC arrays that do not pair up are an error" {
	module
	objcopy --remove-section=.orc_unwind fixture.ko
	check_json 1
	same orc.bounds "$(rules error)"
}

@test "a signature and a live patch are notes, in a compressed module too" {
	module -DPATCH_MODULE
	echo '~Module signature appended~' >>fixture.ko
	xz fixture.ko
	run -0 --separate-stderr kprof check --json fixture.ko.xz
	same 'module.livepatch module.signed' "$(rules note)"
	says --drop-signature
}

@test "the flags of a bug entry are found with a format string and without" {
	module
	run -0 kprof check fixture.ko --dump bugs
	says 'traps+0xf file=main.c line=10 flags=0x1'
	# Make the string "c". The flags still show that it is a file name, until they are cleared.
	add_to .rela__bug_table $((RELA + ADDEND)) 5
	run -0 kprof check fixture.ko --dump bugs
	says 'traps+0xf file=c line=10 flags=0x1'
	add_to __bug_table 8 -0x10000
	run -0 kprof check fixture.ko --dump bugs
	says 'traps+0xf flags=0xa'
}

@test "with a profile it tells the weight by reason" {
	module
	printf '%s\n' '1 plain d 1 plain 18 0 750' '1 old_exception b 1 old_exception 13 0 250' >plain.fdata
	check_json 0 --profile plain.fdata
	same '100 75 25' "$(jq -r '.profile | [.fit_percent, .outcomes.eligible.percent, .outcomes.exceptions.percent] | map(floor) | join(" ")' <<<"$output")"
}
