#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later

load ../support/common
load ../support/kernel

# linked_twice NAME [-DVARIANT...]: NAME is the second link, as a patched kernel tree makes it.
linked_twice() {
	fixture first "${@:2}"
	# Code that never ran is cold.
	grep -v ' 0 1$' first.fdata >kernel.fdata
	kprof optimize first --profile kernel.fdata --plan-split -o cold.s
	fixture "$1" "${@:2}" -DCOLD_PARTS="\"$PWD/cold.s\""
}

setup_file() {
	need llvm-bolt-22
	cd "$BATS_FILE_TMPDIR" || return
	linked_twice before -DSPLIT=4096
	kprof optimize before --profile kernel.fdata --split -o after --json >summary.json
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{first,before,after,kernel.fdata,summary.json} .
}

cold_parts() {
	nm -n "$1" | awk '$3 ~ /\.cold\.[0-9]+$/ { print $3 }' | xargs
}

@test "functions that do not fit are split under their own names, and compute the same" {
	same 'no_capacity.cold.0 key_into_cold.cold.0' "$(cold_parts after)"
	same '2 4096' "$(jq -r '.split | "\(.functions) \(.reserved_bytes)"' summary.json)"
	same optimized "$(outcome no_capacity)"
	code after no_capacity.cold.0 | grep -q 'cs call'
	behaves_the_same before after
	kprof check after --strict
}

@test "a cold part's name survives old kernels' trimming, and never takes the compiler's" {
	objcopy --redefine-sym no_capacity=no_capacity.llvm.7 --redefine-sym has_cold.cold=key_into_cold.cold.0 first
	sed -i 's/ no_capacity / no_capacity.llvm.7 /g' kernel.fdata
	kprof optimize first --profile kernel.fdata --plan-split -o cold.s
	same no_capacity.llvm_7.cold.0: "$(grep : cold.s)"
}

@test "a function under the kprobe blacklist or a range test stays whole" {
	same 'too-large too-large' "$(outcome unprobed) $(outcome sleeps)"
}

@test "a cold part unwinds, and the text after it does not" {
	state() {
		kprof check after --dump orc | awk -v addr="x${1#0x}" '"x" $1 <= addr { sp = $4 } END { print sp }'
	}
	same sp:sp+16 "$(state "$(address after no_capacity.cold.0)")"
	same sp:sp+8 "$(state "$(address after key_into_cold.cold.0)")"
	[[ $(state "$(address after __bolt_reserved_end -1)") != sp:sp* ]]
}

@test "objcopy keeps the cold parts" {
	objcopy -R .comment -S after stripped
	same "$(readelf -x .text after | grep 0x)" "$(readelf -x .text stripped | grep 0x)"
}

@test "a place that the other part enters is guarded against optimised kprobes" {
	guard=$(code after no_capacity | tail -n1 | cut -c1-16)
	poke after no_capacity $((0x$guard - $(address after no_capacity))) '\xcc\xcc\xcc\xcc\xcc'
	verify_refuses code.probe
}

@test "a cold part under another name, or one that nothing leads to, is caught" {
	for file in before after; do
		objcopy --redefine-sym no_capacity.cold.0=plain.cold.0 $file
	done
	verify_refuses code.split
	says 'bears its name'
	cp before after
	poke after plain.cold.0 0 '\xc3'
	verify_refuses code.split
	says 'no function leads here'
}

@test "a split in a kernel with livepatch is refused, and does not verify" {
	fixture live -DSPLIT=4096 -DLIVEPATCH
	run -1 kprof optimize live --profile kernel.fdata --plan-split -o out
	says CONFIG_LIVEPATCH
	for file in before after; do
		objcopy --redefine-sym jumps_in=klp_enable_patch $file
	done
	verify_refuses code.split
}

@test "verify refuses to split what the blacklist or a range test needs whole" {
	without_rule=$BUILD/tests/verify/without_rule
	"$without_rule" cold-text first kernel.fdata cold.s --plan-split
	fixture before -DSPLIT=4096 -DCOLD_PARTS="\"$PWD/cold.s\""
	"$without_rule" cold-text before kernel.fdata after --split
	verify_refuses code.split
	same 'sleeps unprobed' "$(jq -r '[.findings[].symbol] | unique | join(" ")' <<<"$output")"
}

@test "without the reserved text or the second link, nothing is split" {
	run -1 kprof optimize first --profile kernel.fdata --split -o out
	says 'no symbol for the cold part of no_capacity'
	fixture plain
	run -1 kprof optimize plain --profile kernel.fdata --split -o out
	says 'no text is reserved'
	run -2 kprof optimize first --profile kernel.fdata --plan-split -o first
	says 'would replace the input'
	[ ! -e out ]
}

@test "a function that the second link has no symbol for stays whole" {
	objcopy --strip-symbol=no_capacity.cold.0 before
	kprof optimize before --profile kernel.fdata --split -o out --json >out.json
	same 'too-large optimized' "$(outcome no_capacity out.json) $(outcome key_into_cold out.json)"
	behaves_the_same before out
}

@test "when the reserved text runs out, the rest stay whole" {
	linked_twice small -DSPLIT=56
	kprof optimize small --profile kernel.fdata --split -o out --json >small.json
	same no_capacity.cold.0 "$(cold_parts out)"
	same too-large "$(outcome key_into_cold small.json)"
	behaves_the_same small out
}

@test "every one of 1,000 seeded mutants of a split kernel is caught, bar those that change nothing" {
	run -0 "$BUILD/tests/tools/mutate_verify" before after 1 1000
	[[ ${lines[-1]} =~ ^total:\ ([0-9]+)\ caught,\ [0-9]+\ exempt,\ 0\ missed$ ]]
	[ "${BASH_REMATCH[1]}" -ge 980 ]
}
