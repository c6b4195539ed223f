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
