#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later

load ../support/common
load ../support/kernel

# check_json STATUS ARGUMENT...
check_json() {
	run "-$1" --separate-stderr kprof check --json "${@:2}"
}

# table NAME KEY: from the last check_json.
table() {
	jq -r --arg name "$1" ".tables[] | select(.name == \$name).$2" <<<"$output"
}

@test "a sound kernel has every table ok, and warnings do not fail it" {
	fixture vmlinux -DFINEIBT
	check_json 0 vmlinux --strict
	same '22 ok' "$(jq -r '.tables | "\(length) \(map(.status) | unique | join(","))"' <<<"$output")"
	same '' "$(rules error)"
	finds bolt.cold-static-key
	run -0 kprof check vmlinux
	says 'Linux 6.12.0-fixture'
}

@test "the entry counts are those in llvm-bolt's log" {
	need llvm-bolt-22
	fixture vmlinux
	by_hand vmlinux out >log
	check_json 0 vmlinux
	while read -r name words; do
		grep "parsed $(table "$name" entries) $words" log
	done <<-EOF
		orc ORC entries
		alternatives alternative instruction entries
		paravirt paravirtual patch sites
		static-keys static keys jump entries
		exceptions exception table entries
		bugs bug table entries
		smp-locks SMP lock entries
		pci-fixups PCI fixup entries
	EOF
}

@test "entry sizes come from the data" {
	for sizes in '8 12' '12 13' '16 14'; do
		fixture vmlinux "-DBUG_SIZE=${sizes% *}" "-DALT_SIZE=${sizes#* }"
		check_json 0 vmlinux --strict
		same "$sizes" "$(table bugs entry_size) $(table alternatives entry_size)"
		run -0 kprof check vmlinux --dump alternatives
		says 'feature=0x72 flags=0 length=5 replacement_length=3'
	done
}

@test "each ORC format is recognised, and decodes to the same states" {
	fixture vmlinux
	kprof check vmlinux --dump orc >expected
	grep -q 'thunks+0xa type:call sp:sp+16 bp:(und) signal:0' expected
	grep -q 'type:end' expected
	for format in 4.14 6.3 7.1; do
		fixture vmlinux "-DORC_FORMAT=${format/./}"
		check_json 0 vmlinux --strict
		same "$format" "$(table orc format)"
		kprof check vmlinux --dump orc | diff expected -
	done
}

@test "the ftrace sites need no order before Linux 5.17, which sorts them at boot" {
	local at
	fixture vmlinux
	at=$(file_offset vmlinux "$(address vmlinux __start_mcount_loc)")
	cp vmlinux swapped
	dd if=vmlinux of=swapped bs=1 skip="$at" seek=$((at + 8)) count=8 conv=notrunc status=none
	dd if=vmlinux of=swapped bs=1 skip=$((at + 8)) seek="$at" count=8 conv=notrunc status=none
	LC_ALL=C sed 's/version 6\.12/version 5.17/' swapped >newer
	check_json 1 newer
	finds ftrace-sites.order
	LC_ALL=C sed 's/version 6\.12/version 5.16/' swapped >older
	check_json 0 older
}

@test "an unknown ORC header or undecodable code is not checked, which only --strict fails" {
	fixture vmlinux -DORC_HEADER
	check_json 0 vmlinux
	same 'not checked' "$(table orc status)"
	finds orc.format
	fixture vmlinux -DUNDECODABLE
	check_json 0 vmlinux
	same 'not checked 1' "$(table return-sites status) $(table return-sites unchecked)"
	run -1 kprof check vmlinux --strict
	says 'could not be checked in full'
}

@test "a function pointer with no symbol after the ftrace sites, as LTO leaves, is no entry" {
	fixture vmlinux -DUNNAMED_POINTER
	kprof check vmlinux --strict
}

@test "a damaged entry is an error with a rule, a symbol and an offset" {
	fixture vmlinux
	poke vmlinux traps 15 '\x66\x90'
	check_json 1 vmlinux
	same 'bugs.instruction traps 15 failed false' \
		"$(jq -r '.findings[] | select(.severity == "error") | "\(.rule) \(.symbol) \(.offset)"' \
			<<<"$output") $(table bugs status) $(jq .ok <<<"$output")"
}

@test "the tables that BOLT by hand leaves stale are found, and repeats are summarised" {
	need llvm-bolt-22
	fixture vmlinux
	by_hand vmlinux out
	run -1 kprof check out
	same 3 "$(grep -c 'error \[return-sites.missing\] .*+0x' <<<"$output")"
	says '[return-sites.missing] and '
	says 'bolt.no-relocations'
	says 'bolt.rewritten'
}

@test "each table damaged in each way fails" {
	fixture vmlinux -DFINEIBT
	run -0 "$BUILD/tests/tools/mutate_check" vmlinux 1 10
	[[ ${lines[-1]} =~ ^total:\ ([0-9]+)\ caught,\ [0-9]+\ exempt,\ 0\ missed$ ]]
	[ "${BASH_REMATCH[1]}" -ge 950 ]
}

@test "it foretells how llvm-bolt fails on other bug entries and without GPL exports" {
	need llvm-bolt-22
	fixture vmlinux -DBUG_SIZE=16
	run -0 kprof check vmlinux
	says 'it stops with "bug table size error"'
	run ! by_hand vmlinux out
	says 'bug table size error'

	fixture vmlinux -DBUG_SIZE=16 -DTHIRD_BUG
	run -0 kprof check vmlinux
	says 'misreads them without a word'
	run by_hand vmlinux out
	says 'parsed 4 bug table entries'

	fixture vmlinux -DNO_GPL_EXPORTS
	check_json 0 vmlinux
	finds bolt.no-gpl-exports
	same absent "$(table gpl-exports status)"
	run -139 by_hand vmlinux out
}

@test "it says everything at once, each with a remedy" {
	VERSION=20.1.0 fake_bolt bolt 'exit 1'
	fixture vmlinux -DBUG_SIZE=16 -DNO_GPL_EXPORTS -DLOCAL_BANNER -DLONG_KEYS -DRESERVED_EARLY
	objcopy --remove-section='.rela.*' vmlinux
	check_json 0 vmlinux --llvm-bolt ./bolt
	same 'bolt.bug-entry-size bolt.cold-static-key bolt.local-banner bolt.long-jump-labels bolt.no-gpl-exports bolt.no-relocations bolt.reserved-space' \
		"$(rules warning)"
	same 0 "$(jq '[.findings[] | select(.remedy == null)] | length' <<<"$output")"
}

@test "reserved space at the end of the text is no finding, and none at all is a note" {
	fixture vmlinux -DRESERVED_LAST
	check_json 0 vmlinux
	[[ $(rules) != *reserved* ]]
	fixture vmlinux
	check_json 0 vmlinux
	[[ $(rules note) == *bolt.no-reserved-space* ]]
}

@test "a missing or old llvm-bolt is a warning" {
	fixture vmlinux
	run -0 --separate-stderr env PATH=/nonexistent "$KPROF" check vmlinux --json
	finds bolt.missing
	VERSION=16.0.6 fake_bolt bolt 'exit 1'
	check_json 0 vmlinux --llvm-bolt ./bolt
	finds bolt.too-old
}

@test "the wrong kind of file is named for what it is" {
	fixture vmlinux
	strip vmlinux -o stripped
	objcopy --only-keep-debug vmlinux debug
	gcc -c "$ROOT/tests/fixtures/kernel/assembly.S" -o object.o
	{ head -c $((0x202)) /dev/zero && echo HdrS....; } >bzImage
	cp vmlinux arm64
	printf '\xb7' | dd of=arm64 bs=1 seek=18 conv=notrunc status=none
	cp "$KPROF" program
	while read -r file rule words; do
		check_json 2 "$file"
		same "$rule" "$(rules error)"
		says "$words"
		says remedy
	done <<-EOF
		stripped input.stripped the symbols were stripped
		debug input.no-code --only-keep-debug
		object.o input.module an object file
		bzImage input.bzimage a bzImage
		arm64 input.architecture arm64
		program input.not-a-kernel not a Linux kernel
	EOF
	head -c 5000 vmlinux >truncated
	run -2 kprof check truncated
	says 'truncated: damaged or truncated ELF file'
}

@test "llvm-bolt takes the skip list and leaves those functions alone" {
	need llvm-bolt-22
	fixture vmlinux
	kprof check vmlinux --skip-funcs-file skip
	same 'constants copy_by_hand/1 entry_code has_cold has_cold.cold/1 has_kcfi has_switch in_unknown_table no_capacity thunks' \
		"$(LC_ALL=C sort skip | xargs)"
	by_hand vmlinux out --skip-funcs-file=skip
	for name in constants copy_by_hand entry_code has_kcfi in_unknown_table thunks; do
		same "$(code vmlinux $name)" "$(code out $name)"
	done
	[ "$(code vmlinux plain)" != "$(code out plain)" ]
	grep -E ' (plain|thunks) ' vmlinux.fdata >small.fdata
	kprof check vmlinux --profile small.fdata --skip-funcs-file skip
	same thunks "$(cat skip)"
}

@test "with a profile it tells the fit and the weight by reason" {
	fixture vmlinux
	printf '%s\n' '1 plain d 1 plain 18 0 750' '1 old_exception b 1 old_exception 13 0 250' >plain.fdata
	"$BUILD/tests/tools/add_meta" vmlinux plain.fdata kernel.fdata
	check_json 0 vmlinux --profile kernel.fdata
	same '100 75 25' "$(jq -r '.profile | [.fit_percent, .outcomes.eligible.percent, .outcomes.exceptions.percent] | map(floor) | join(" ")' <<<"$output")"
	fixture edited -DEDITED
	run -1 kprof check edited --profile kernel.fdata
	says '[profile.fit]'
	says '25.0% matches this kernel'
}

@test "it names the flag against .cold parts, and the weight at stake" {
	fixture vmlinux
	printf '%s\n' '1 plain d 1 plain 18 0 700' '1 has_cold 12 1 has_cold 23 0 200' \
		'1 has_cold.cold/1 a 1 has_cold 23 0 100' >kernel.fdata
	run -0 kprof check vmlinux --profile kernel.fdata --min-fit 0
	says 'they hold 10.0% of the profile, and their functions 20.0%'
	says '-fno-reorder-blocks-and-partition'
}

@test "--dump prints every table, as text and as JSON" {
	fixture vmlinux -DFINEIBT
	check_json 0 vmlinux
	while read -r name entries; do
		same "$name $entries" "$name $(kprof check vmlinux --dump "$name" | wc -l)"
	done < <(jq -r '.tables[] | "\(.name) \(.entries)"' <<<"$output")
	run -0 kprof check vmlinux --dump __bug_table
	says 'traps+0xf file=main.c line=10 flags=0x1'
	check_json 0 vmlinux --dump exceptions
	same 'has_exception 21 23' "$(jq -r '.entries[0] | "\(.site.symbol) \(.site.offset) \(.fixup.offset)"' <<<"$output")"
	run -2 kprof check vmlinux --dump nonsense
	says 'choose one of: orc, switch-tables, alternatives'
}

@test "a symbol's name cannot drive the terminal" {
	fixture vmlinux
	objcopy --redefine-sym $'has_cold=a\e[2Jb' vmlinux
	run -0 kprof check vmlinux
	says 'a\x1b[2Jb+0xb'
}
