#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof convert` on a kernel that kprof rewrote gives the profile of its original.

load ../support/common
load ../support/demo
load ../support/kernel

setup_file() {
	need llvm-bolt-22
	cd "$BATS_FILE_TMPDIR" || return
	fixture before
	kprof optimize before --profile before.fdata -o after --json >summary.json
	jq -r '.profile.functions[] | select(.outcome == "optimized").name' summary.json >names
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{before,after,names} .
}

# simulated VMLINUX PROFILE [OPTION...]: the profile of the same paths through the named functions.
simulated() {
	"$BUILD/tests/tools/simulate-code" "$1" "${WALKS:-12}" <names >"$2.text"
	kprof convert "$1" --pa -p "$2.text" -o "$2" --json "${@:3}" >"$2.json"
}

same_profiles() {
	simulated "$1" original
	simulated "$2" restored
	diff original restored
	diff original.meta restored.meta
	same 0 "$(jq .counts.mismatched restored.json)"
	[ "$(wc -l <restored)" -gt "$(wc -l <names)" ]
}

@test "the same paths give the same profile and meta file, though other branches were taken" {
	same_profiles before after
	same "$(wc -l <names)" "$(jq .restored_functions restored.json)"
	simulated after as-is --as-is
	run -1 cmp -s as-is original
	same 0 "$(jq .counts.mismatched as-is.json)"
}

@test "so they do in a kernel whose functions moved and were split before the link" {
	ordered vmlinux
	jq -r '.profile.functions[] | select(.outcome == "optimized").name' summary.json >names
	jq -e '.split.functions > 0' summary.json
	simulated vmlinux original
	simulated vmlinux.ordered restored
	diff original restored
	diff <(jq 'del(.build_id)' original.meta) <(jq 'del(.build_id)' restored.meta)
}

@test "in a real kernel, fewer than one line in a thousand differs" {
	need_demo linked.vmlinux optimized.vmlinux kernel.fdata
	local WALKS=2
	# Functions of one name are numbered by address, so the same number may name two of them here.
	nm "$DEMO/linked.vmlinux" | awk 'NR == FNR { seen[$3]++; next }
		$1 && $2 == $5 && split($2, part, "/") && seen[part[1]] == 1 { print $2 }' - "$DEMO/kernel.fdata" |
		uniq >names
	simulated "$DEMO/linked.vmlinux" original
	simulated "$DEMO/optimized.vmlinux" restored
	# The map does not say which removed jumps were entered from outside their function.
	[ $((1000 * $(diff original restored | grep -c '^[<>]'))) -lt "$(wc -l <original)" ]
	hashes() { jq -c '.functions[] | [.name, .size, .hash]' "$1.meta"; }
	diff <(hashes original) <(hashes restored)
}

@test "a debug package's vmlinux is enough; a separate debug file is told how to join its code" {
	simulated after whole
	objcopy --remove-relocations='*' after packaged
	kprof convert packaged --pa -p whole.text -o out
	cmp whole out
	objcopy --only-keep-debug packaged debug
	run -2 kprof convert debug --pa -p whole.text -o out
	says 'eu-unstrip STRIPPED debug -o WHOLE'
	need eu-unstrip
	objcopy -S -R .kprof.map packaged stripped
	eu-unstrip stripped debug -o joined
	kprof convert joined --pa -p whole.text -o out
	cmp whole out
}

@test "a damaged map is refused or survived, whichever byte it is" {
	simulated after whole
	objcopy --dump-section .kprof.map=map after
	local refused=0 offset
	for offset in $(seq 9 37 "$(($(stat -c %s map) - 1))"); do
		cp map bad
		printf '\x7f' | dd of=bad bs=1 seek="$offset" conv=notrunc status=none
		objcopy --update-section .kprof.map=bad after damaged
		run kprof convert damaged --pa -p whole.text -o out
		[ "$status" -le 1 ]
		[[ $output != *'damaged: .kprof.map'* ]] || refused=$((refused + 1))
	done
	[ "$refused" -gt 3 ]
}
