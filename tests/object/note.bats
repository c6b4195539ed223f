#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# The note of what was applied.

load ../support/common
load ../support/kernel
load ../support/patched

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	fixture plain
	fixture_with_placeholder patched
	for kernel in plain patched; do
		"$KPROF" optimize $kernel --profile $kernel.fdata -o $kernel.out --json >$kernel.json
	done
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/* .
}

# notes VMLINUX: writes what /sys/kernel/notes shows for it, as VMLINUX.notes.
notes() {
	objcopy -O binary -j .notes "$1" "$1.notes"
}

@test "the note names the profile, the tools and the number of functions" {
	for kernel in plain patched; do
		kprof check $kernel.out --json | jq .note >note
		same "$(sha256sum <$kernel.fdata | cut -c 1-64)" "$(jq -r .profile_sha256 note)"
		same "$(kprof --version)" "kprof $(jq -r .kprof note)"
		same "$(jq .bolt.version $kernel.json)" "$(jq .bolt note)"
		run -0 kprof verify $kernel $kernel.out
		says "verified $(jq .functions note) changed functions"
		run -0 kprof check $kernel.out
		says "$(jq .functions note) functions rewritten"
	done
}

@test "it is loaded only where there is a placeholder, and survives strip either way" {
	same null "$(kprof check plain --json | jq .note)"
	same false "$(kprof check patched --json | jq .note.optimized)"
	strip -g plain.out patched.out
	same 'true false' "$(kprof check plain.out --json | jq -r '.note | "\(.optimized) \(.loaded)"')"
	same 'true true' "$(kprof check patched.out --json | jq -r '.note | "\(.optimized) \(.loaded)"')"
}

@test "a running kernel's notes tell an optimised kernel from the others" {
	for kernel in patched.out patched plain.out; do
		notes $kernel
	done
	kprof check --notes patched.out.notes --json >running
	same "$(jq .build_id patched.json)" "$(jq .build_id running)"
	same "$(kprof check patched.out --json | jq .note)" "$(jq .note running)"
	run -1 kprof check --notes patched.notes
	says 'not optimised'
	run -1 kprof check --notes plain.out.notes
	says 'no note from kprof'
	run -2 kprof check --running patched.out
}

@test "--running reads this machine's notes" {
	[ -r /sys/kernel/notes ] || skip "there is no /sys/kernel/notes"
	cat /sys/kernel/notes >copy
	same "$(kprof check --notes copy --json)" "$(kprof check --running --json)"
	kprof check --running --json | jq -e '.build_id | test("^[0-9a-f]{16,}$")'
}

@test "damaged notes are an error, not an unoptimised kernel" {
	notes patched.out
	head -c 100 patched.out.notes >short
	sed 's/"functions":/"functions";/' patched.out.notes >garbled
	: >empty
	for file in short empty plain.fdata; do
		run -2 kprof check --notes $file
		says "$file: not a list of ELF notes"
	done
	run -2 kprof check --notes garbled
	says 'garbled: the note of what kprof applied is damaged'
}

@test "verify lets only a blank note change, and only its contents" {
	sed 's/"functions"/"Functions"/' patched.out >changed
	run -1 kprof verify patched.out changed --json
	sed 's/kprof\x00\x00\x00{/kprog\x00\x00\x00{/' patched.out >changed
	run -1 kprof verify patched changed
	says file.stray-change
}

@test "the note tells results apart that came from one profile with another meta file or options" {
	decided_by() {
		kprof optimize plain --profile p.fdata -o out "$@" >/dev/null 2>&1
		kprof check out --json | jq -r '.note | "\(.meta_sha256) \(.options)"'
	}
	kprof retarget plain --profile plain.fdata -o p.fdata
	with_meta=$(decided_by)
	[[ $with_meta =~ ^[0-9a-f]{64}\ $ ]]
	same "$with_meta--bolt-flag=-v=0 --skip=a* --skip=b" "$(decided_by --skip 'a*' --skip b --bolt-flag=-v=0)"
	[[ $(decided_by --skip "$(printf '%0300d' 1)") == "$with_meta"SHA-256\ * ]]
	sed -i '0,/"hash": "[0-9a-f]*"/s//"hash": "0000000000000001"/' p.fdata.meta
	[ "$(decided_by --min-fit 50)" != "$with_meta" ]
	rm p.fdata.meta
	same 'null ' "$(decided_by)"
}

@test "a debug file shows its note, and is still refused where its tables are needed" {
	objcopy --only-keep-debug plain.out debug
	run -0 kprof check debug
	says 'optimised by kprof'
	same "$(kprof check plain.out --json | jq .note)" "$(kprof check debug --json | jq .note)"
	run -2 kprof check debug --strict
	objcopy --only-keep-debug plain debug
	run -2 kprof check debug
	says 'holds no code'
}
