#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later

load ../support/common
load ../support/kernel

setup_file() {
	need llvm-bolt-22
	cd "$BATS_FILE_TMPDIR" || return
	fixture before
	kprof optimize before --profile before.fdata -o after
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{before,before.fdata,after} .
}

# bolt_only FUNCTIONS: after is what llvm-bolt by hand makes of these functions.
bolt_only() {
	by_hand before after --funcs="$1" >bolt.log 2>&1
}

@test "kprof's own output verifies, and so does a kernel against itself" {
	run -0 kprof verify before after
	says 'verified 21 changed functions'
	run -0 --separate-stderr kprof verify before before --json
	same 'true 0' "$(jq -r '"\(.ok) \(.verified.functions)"' <<<"$output")"
}

@test "the code map is not needed" {
	objcopy -R .kprof.map after
	kprof verify before after
}

@test "BOLT's documented recipe is rejected for its lost relocations and stale return sites" {
	for BOLT in llvm-bolt-19 llvm-bolt-22; do
		need "$BOLT"
		by_hand before after
		run -1 kprof verify before after
		says 'KASLR silently off'
		says 'a stale return site'
		says 'more'
	done
}

@test "BOLT dropping a CS prefix is caught" {
	bolt_only thunks
	verify_refuses sweep.cs-prefix sweep.retpoline-sites
}

@test "a lost int3, a new endbr64 and a bare indirect call are caught by the sweep" {
	guard=$(offset_of after thunks int3) call=$(offset_of after thunks 'call.*thunk_rax')
	poke after thunks "$guard" '\x90'
	poke after thunks "$call" '\xff\xd0\x0f\x1f\x00'
	poke after thunks 4 '\xf3\x0f\x1e\xfa\x90'
	verify_refuses sweep.int3 sweep.bare-indirect sweep.endbr
}

@test "BOLT adding a bare ret after a final ud2 is caught" {
	bolt_only traps
	verify_refuses sweep.bare-return code.differs
}

@test "BOLT shortening a relocated immediate is caught" {
	bolt_only per_cpu
	verify_refuses code.differs
}

@test "BOLT leaving runtime constants behind is caught" {
	bolt_only constants
	verify_refuses table.entry
	says runtime_ptr_table
}

@test "BOLT rewriting assembly or entry code is caught" {
	bolt_only copy_by_hand/1
	verify_refuses code.protected
	bolt_only entry_code
	verify_refuses code.protected
}

@test "BOLT reordering a kCFI check is caught" {
	bolt_only has_kcfi
	verify_refuses code.kcfi-window
}

@test "a jump from a .cold part or an alternative that was not aimed anew is caught" {
	for section in .altinstr_aux .altinstr_replacement; do
		cp "$BATS_FILE_TMPDIR/after" .
		objcopy -O binary -j $section before old
		objcopy --update-section $section=old after
		run -1 --separate-stderr kprof verify before after --json
		finds code.differs
	done
	cp "$BATS_FILE_TMPDIR/after" .
	poke after has_cold.cold $(($(offset_of after has_cold.cold jmp) + 1)) '\x00'
	verify_refuses code.differs
	cp before after
	poke after has_cold.cold $(($(offset_of after has_cold.cold jmp) + 1)) '\x00'
	verify_refuses file.stray-change
}

@test "a static key in a .cold part must still suit its target" {
	site=$(offset_of after has_cold.cold nopl)
	for file in before after; do
		poke $file has_cold.cold "$site" '\xeb\x00\x90\x90\x90'
	done
	verify_refuses table.entry
	says 'nor a jump to its target'
}

@test "exception entries that were left behind, or out of order, are caught" {
	objcopy -O binary -j __ex_table before old
	objcopy --update-section __ex_table=old after
	verify_refuses code.differs
	says 'its exception entry did not go with it'
	cp "$BATS_FILE_TMPDIR/after" .
	poke after __start___ex_table 8 '\x14'
	poke after __start___ex_table 20 '\x03'
	verify_refuses table.entry
}

@test "BOLT moving code that an unknown table points into is caught" {
	bolt_only in_unknown_table
	verify_refuses code.referenced
}

@test "BOLT retargeting a hypervisor's signature, or putting a jump after sti, is caught" {
	fixture before -DQUIRKS
	bolt_only asks_xen
	verify_refuses code.protected
	bolt_only halts
	verify_refuses code.differs
	says 'interrupt shadow'
}

@test "BOLT changing the ORC state of untouched code is caught" {
	bolt_only plain
	verify_refuses unwind.untouched
}

@test "BOLT splitting functions out of .text is caught" {
	fixture before -DRESERVED_EARLY
	by_hand before after --split-functions --split-all-cold
	verify_refuses file.sections
}

@test "a finding names the symbol and the offset" {
	poke after plain 13 '\x75'
	verify_refuses code.differs
	same 'plain' "$(jq -r '.findings[0].symbol' <<<"$output")"
	poke after __pfx_loops 3 '\xcc'
	run -1 kprof verify before after
	says 'error [code.protected] __pfx_loops+0x0'
}

@test "changed padding, data or a kept build-id is caught" {
	poke after numbers 0 '\x63'
	verify_refuses file.stray-change
	cp "$BATS_FILE_TMPDIR/after" .
	poke after straight 24 '\x01'
	verify_refuses file.stray-change
	cp "$BATS_FILE_TMPDIR/after" .
	objcopy -O binary -j .notes before notes
	objcopy --update-section .notes=notes after
	verify_refuses file.build-id
}

@test "a code map that is damaged, or is another rewrite's, is caught" {
	grep -v ' plain ' before.fdata >less.fdata
	kprof optimize before --profile less.fdata -o less
	objcopy --dump-section .kprof.map=map less
	objcopy --update-section .kprof.map=map after
	verify_refuses file.code-map
	truncate -s 40 map
	objcopy --update-section .kprof.map=map after
	verify_refuses file.code-map
	says 'is damaged'
}

# write_at OFFSET BYTES: makes after a fresh copy, with BYTES at that offset of the file.
write_at() {
	cp "$BATS_FILE_TMPDIR/after" .
	printf '%b' "$2" | dd of=after bs=1 conv=notrunc status=none seek="$1"
}

# section_header NAME: its offset in after.
section_header() {
	local index
	index=$(readelf -SW "$BATS_FILE_TMPDIR/after" | sed -n "s/^ *\[ *\([0-9]*\)\] $1 .*/\1/p")
	echo $(($(od -An -tu8 -j40 -N8 "$BATS_FILE_TMPDIR/after") + 64 * index))
}

@test "the ELF header and every program header must stay" {
	write_at 7 '\x03'
	verify_refuses file.header
	# e_phnum, which drops the PT_NOTE; and that header's size in the file.
	write_at 56 '\x03'
	verify_refuses file.segments
	write_at $((64 + 3 * 56 + 32)) '\x00'
	verify_refuses file.segments
}

@test "a section's link, target, alignment and entry size must stay" {
	for field in 40 44 48 56; do
		write_at $(($(section_header .rela.text) + field)) '\x02'
		verify_refuses file.sections
	done
	write_at $(($(section_header .symtab) + 44)) '\x01'
	verify_refuses file.sections
}

@test "unloaded sections, symbols and the bytes between sections are compared too" {
	echo extra >extra
	objcopy --add-section .extra=extra after
	verify_refuses file.sections
	objcopy --add-section .extra=before.fdata before
	verify_refuses file.sections
	tr '[:lower:]' '[:upper:]' <extra >other
	objcopy --update-section .extra=other before
	verify_refuses file.stray-change
	cp "$BATS_FILE_TMPDIR"/{before,after} .
	objcopy --add-symbol extra=.text:0 after
	verify_refuses file.symbols
	write_at "$(stat -c %s "$BATS_FILE_TMPDIR/after")" '\x01'
	verify_refuses file.stray-change
}

@test "a section that holds offsets into the code goes stale" {
	for file in before after; do
		objcopy --add-section .BTF.inline=before.fdata $file
	done
	verify_refuses code.referenced
}

@test "an original without relocations proves nothing" {
	objcopy --remove-section='.rela.*' before
	verify_refuses relocation.no-original
}

@test "another build is not a rewrite" {
	fixture after -DRELINKED
	verify_refuses file.sections file.symbols
}

@test "every one of 2,000 seeded mutants is caught, bar those that change nothing and run the same" {
	INPUTS=6 run -0 "$ROOT/tests/verify/mutants" "$BUILD" before after 1 2000
	[[ ${lines[-2]} =~ ^total:\ ([0-9]+)\ caught,\ [0-9]+\ exempt,\ 0\ missed$ ]]
	[ "${BASH_REMATCH[1]}" -ge 1980 ]
	echo "# ${lines[-2]}; ${lines[-1]}" >&3
}
