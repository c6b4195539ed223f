# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034,SC2154
# For tests on the assembled kernel-like fixture.

# fixture OUT [-DVARIANT...]: also writes OUT.fdata.
fixture() {
	"$ROOT/tests/fixtures/kernel/build" "$@"
}

# address FILE SYMBOL [OFFSET]: as a number that the shell and objdump both read.
address() {
	printf '0x%x' $((0x$(nm "$1" | awk -v name="$2" '$3 == name { print $1; exit }') + ${3:-0}))
}

# file_offset FILE ADDRESS
file_offset() {
	local _ offset addr size
	while read -r _ offset addr _ size _; do
		if (($2 - addr >= 0 && $2 - addr < size)); then
			echo $(($2 - addr + offset))
			return
		fi
	done < <(readelf -lW "$1" | grep LOAD)
	return 1
}

# poke FILE SYMBOL OFFSET BYTES: BYTES as printf escapes.
poke() {
	printf '%b' "$4" | dd of="$1" bs=1 conv=notrunc status=none \
		seek="$(file_offset "$1" "$(address "$1" "$2" "$3")")"
}

# code FILE FUNCTION: its disassembly, with bytes.
code() {
	objdump -d --disassemble="$2" "$1" | grep '^ffff.*:'
}

# by_hand IN OUT [OPTION...]: llvm-bolt as its guide for kernels says to run it.
by_hand() {
	"${BOLT:-llvm-bolt-22}" "$1" -o "$2" --data "$1.fdata" --eliminate-unreachable=0 \
		--reorder-blocks=ext-tsp --simplify-conditional-tail-calls=0 "${@:3}"
}

# fake_bolt NAME SCRIPT: a program that answers --version as BOLT 22 does, and else runs SCRIPT.
fake_bolt() {
	cat >"$1" <<-EOF
		#!/bin/sh
		[ "\$1" != --version ] || { echo "LLVM version ${VERSION:-22.0.0}"; exit; }
		$2
	EOF
	chmod +x "$1"
}

# rules: the distinct rule ids in the JSON that the last `run` printed, of severity $1 if given.
rules() {
	jq -r --arg severity "${1:-}" \
		'[.findings[] | select($severity == "" or .severity == $severity).rule] | unique | join(" ")' \
		<<<"$output"
}

# finds RULE: it is among them.
finds() {
	[[ " $(rules "") " == *" $1 "* ]] || {
		echo "expected rule $1 among: $(rules "")"
		return 1
	}
}

# verify_refuses RULE...: verify finds each of them in ./after, as a rewrite of ./before.
verify_refuses() {
	local rule
	run -1 --separate-stderr kprof verify before after --json
	for rule; do
		finds "$rule"
	done
}

# link_kernel OUT OBJECT...: links them as the miniature kernel is linked.
link_kernel() {
	ld --emit-relocs -z noexecstack --no-warn-rwx-segments --build-id=sha1 -e _text \
		-T "$ROOT/tests/fixtures/kernel/vmlinux.lds" -o "$@"
}

# link_object OBJECT OUT: the final link and the sorting of tables, for an optimised vmlinux.o.
link_object() {
	link_kernel "$2" -z max-page-size=4096 "$1"
	"$BUILD/tests/differential/finish" sort "$2" "$2"
}

# ordered NAME [-DVARIANT...]: the fixture as NAME and NAME.o, with a profile in which the rare side of
# each branch never ran, and what becomes of it: NAME.ordered.o, NAME.ordered and summary.json.
ordered() {
	fixture "$1" -DOBJECT "${@:2}"
	link_object "$1.o" "$1"
	sed -i '/ 0 1$/d' "$1.fdata"
	kprof optimize "$1.o" --profile "$1.fdata" -o "$1.ordered.o" --json >summary.json
	link_object "$1.ordered.o" "$1.ordered"
}

# outcome FUNCTION [SUMMARY]
outcome() {
	jq -r --arg name "$1" '.profile.functions[] | select(.name == $name).outcome' "${2:-summary.json}"
}

behaves_the_same() {
	"$BUILD/tests/tools/run_kernel" "$1" >before.txt
	"$BUILD/tests/tools/run_kernel" "$2" >after.txt
	grep -qx 'keys 11100 11000 11000 11000 11000 11000' before.txt
	diff before.txt after.txt
}

# offset_of FILE FUNCTION PATTERN: of its first instruction that matches.
offset_of() {
	echo $((0x$(code "$1" "$2" | grep -m1 -E "$3" | cut -c1-16) - $(address "$1" "$2")))
}
