#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Files that an earlier release wrote open whole. See tests/fixtures/released/README.

load ../support/common

RELEASED=$ROOT/tests/fixtures/released

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$RELEASED"/map* .
	xz -d ./*.xz
}

# walked VMLINUX: writes VMLINUX.walked, a profile of the same paths through any of its layouts.
walked() {
	jq -r '.functions[] | select(.blocks).name' map2.fdata.meta |
		grep -Fxf <(awk '$1 && $2 == $5 { print $2 }' map2.fdata) |
		grep -Fxf <(nm "${1%.optimized}" | awk '{ print $3; print $3 "/1" }') |
		"$BUILD/tests/tools/simulate-code" "$1" 12 >walks
	kprof convert "$1" --pa -p walks -o "$1.walked" --json >json
}

@test "a profile keeps every line, and its meta file every function" {
	run -0 kprof merge -q -o copy map2.fdata
	same '' "$output"
	cmp map2.fdata copy
	members='.build_id, .release, (.functions[] | .name, .size, .hash, .file, .blocks)'
	diff <(jq "$members" map2.fdata.meta) <(jq "$members" copy.meta)
}

@test "its code hashes and block hashes are still those of the code" {
	kprof retarget map2 --profile map2.fdata -o remapped --json >json
	same exact "$(jq -r '[.functions[].outcome] | unique[]' json)"
	cmp map2.fdata remapped
	members='.functions[] | [.name, .size, .hash, .blocks]'
	diff <(jq -c "$members" map2.fdata.meta) <(jq -c "$members" remapped.meta)

	jq '.functions[].hash = "0000000000000000"' map2.fdata.meta >changed.meta
	cp map2.fdata changed
	kprof retarget map2 --profile changed -o remapped --json >json
	same blocks "$(jq -r '[.functions[].outcome] | unique[]' json)"
	jq -e '.kept_percent > 95' json
}

@test "code maps 1 and 2 prove the rewrite, and lead back to the original's profile" {
	functions=([1]=21 [2]=23)
	for version in 1 2; do
		objcopy --dump-section .kprof.map=map "map$version.optimized" /dev/null
		same "$version" "$(od -An -tu1 -j8 -N1 map | xargs)"
		run -0 kprof verify "map$version" "map$version.optimized"
		says "verified ${functions[version]} changed functions"
		walked "map$version"
		walked "map$version.optimized"
		same "${functions[version]} 0" "$(jq -j '.restored_functions, " ", .counts.mismatched' json)"
		[ "$(wc -l <"map$version.walked")" -gt 50 ]
		diff "map$version.walked" "map$version.optimized.walked"
		diff "map$version.walked.meta" "map$version.optimized.walked.meta"
	done
}

@test "the note gives every field, from the file and from a running kernel's notes" {
	fields='.note | "\(.optimized) \(.loaded) \(.kprof) \(.bolt) \(.functions) \(.profile_sha256)"'
	first='true true 0.1.0 22.1.8 21 9e55eb7e3561540b5fefb397d960dcd51a36913ba33aae32aed81b8fde26c222'
	second='true false 0.1.0 22.1.8 23 f08ea1f5c161bf2b64981a087cb2f72dd0b1f4592e95f26bf720c40c49fbb2a0'
	same "$first" "$(kprof check map1.optimized --json | jq -r "$fields")"
	same "$second" "$(kprof check map2.optimized --json | jq -r "$fields")"
	objcopy -O binary -j .notes map1.optimized notes
	same "$first" "$(kprof check --notes notes --json | jq -r "$fields")"
}
