#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2002,SC2030,SC2031
# Every form of perf.data, whole and damaged, through `kprof convert` and `kprof dump`.

load ../support/common
load ../support/recorded

# IP, TID, TIME, CPU, PERIOD and BRANCH_STACK; then that with ID, and with IDENTIFIER.
USUAL=0x987 WITH_ID=0x9c7 IDENTIFIED=0x10987

# converts_like_plain SETTINGS [LINE...]: such a recording of $LOOP gives the usual profile.
converts_like_plain() {
	rm -rf perf.data
	record perf.data "$1" "${@:2}" "$LOOP"
	kprof convert "$VMLINUX" -p perf.data -o out
	profile_is out "${LOOP_LINES[@]}"
}

perf_reads_it() {
	same 7 "$(perf script -i perf.data -F brstack | tr -s ' ' '\n' | grep / | sort | wc -l)"
}

@test "files, pipes and directories, plain and compressed" {
	local container compress
	for container in '' pipe threads; do
		for compress in 0 81 83; do
			converts_like_plain "$container;compress $compress" "$([ "$container" != threads ] || echo thread 3)"
			[ -d perf.data ] || cat perf.data | kprof convert "$VMLINUX" -p - -o out
			profile_is out "${LOOP_LINES[@]}"
		done
	done
	kprof convert "$VMLINUX" -p perf.data/data -o out
	profile_is out "${LOOP_LINES[@]}"
}

@test "perf reads the test recordings as kprof does" {
	need perf
	local settings
	for settings in '' pipe 'compress 81' "event cycles fields=$((USUAL | 0x420)) branches=0x20008"; do
		converts_like_plain "$settings"
		perf_reads_it
	done
}

@test "attributes of any size, and any fields before the stack" {
	converts_like_plain 'attr-size 80'
	converts_like_plain 'attr-size 136;pipe'
	converts_like_plain 'attr-size 400'
	# A group read with ids and lost counts; a single read; a call chain, raw data and an address.
	converts_like_plain "event cycles fields=$((WITH_ID | 0x10)) read=0x1f;event instructions fields=$WITH_ID"
	converts_like_plain "event cycles fields=$((USUAL | 0x10)) read=0x15"
	converts_like_plain "event cycles fields=$((USUAL | 0x428))"
	# hw_idx and branch counters; no filter at all, as from `perf inject`; nothing but the stack.
	converts_like_plain 'event cycles branches=0xa0008'
	converts_like_plain 'event cycles branches=0'
	converts_like_plain 'event cycles fields=0x800'
}

@test "samples on the second of two events, with another layout, on CPU 32767" {
	converts_like_plain "event dummy type=1 config=9 fields=0x10007 ids=32768;event cycles fields=$IDENTIFIED ids=32768" 'use 1'
	converts_like_plain "pipe;event dummy type=1 config=9 fields=0x10007;event cycles fields=$IDENTIFIED" 'sample @head' 'use 1'
}

@test "both kinds of core of a hybrid processor count" {
	record perf.data "event cpu_core/cycles/ config=0x400000000 fields=$WITH_ID ids=8;event cpu_atom/cycles/ config=0x700000000 fields=$WITH_ID ids=4 branches=0x20008" \
		'times 2 sample @head @call/@helper' 'use 1' 'times 3 sample @head @call/@helper'
	kprof convert "$VMLINUX" -p perf.data -o out
	profile_is out '@call @helper 0 5'
}

@test "unknown records are skipped, and lost ones are reported" {
	converts_like_plain '' 'record 22 24' 'record 84 333' 'record 4000 65535' 'lost 12' 'lost 30'
	run -0 kprof convert "$VMLINUX" -p perf.data -o out
	says 'lost 0 records and 42 samples'
	same 42 "$(kprof dump -p perf.data --stats --json | jq .lost_samples)"
}

@test "a long recording gives the same bytes in any form and with any number of threads" {
	"$TOOLS/walk-code" "$VMLINUX" 30000 1 >samples
	local settings jobs
	for settings in '' 'compress 81' 'pipe;compress 83'; do
		SLIDE=0 record perf.data "$settings" "$(cat samples)"
		same 30000 "$(kprof dump -p perf.data --stats --json | jq .samples)"
		for jobs in 1 7; do
			kprof convert "$VMLINUX" -p perf.data -o out -j $jobs --json | jq 'del(.inputs, .warnings)' >json
			cat perf.data | kprof convert "$VMLINUX" -p - -o some -j $jobs --max-samples 12345
			cat out out.meta json some | sha1sum >>sums
		done
	done
	same 1 "$(uniq sums | wc -l)"
	same "$(tr -cd / <samples | wc -c)" "$(jq .total json)"
	run -1 cmp out some
}

@test "a recording that was cut short converts as far as it is whole" {
	local settings
	for settings in killed pipe ''; do
		record perf.data "$settings" "$LOOP" 'times 20 sample @head @pointer/@keyed'
		truncate -s $(($(LC_ALL=C grep -obUaP '\x09\0\0\0\x01\0\xe0\0' perf.data | cut -d : -f 1) + 0xe0 + 30)) perf.data
		run -0 kprof convert "$VMLINUX" -p perf.data -o out
		says 'cut short'
		profile_is out "${LOOP_LINES[@]}"
	done
	record perf.data 'killed;compress 81' "$LOOP" round
	head -c 100 /dev/zero >>perf.data
	kprof convert "$VMLINUX" -p perf.data -o out --json | jq -e '.inputs[0].cut_short'
	profile_is out "${LOOP_LINES[@]}"
}

# refused TEXT: converting perf.data fails with this message and writes nothing.
refused() {
	run -2 kprof convert "$VMLINUX" -p perf.data -o out
	says "$1"
	[ ! -e out ]
}

@test "a wrong size field is refused, with its offset" {
	export ASAN_OPTIONS=$ASAN_OPTIONS:max_allocation_size_mb=80
	local field huge=0000000000000010
	for field in '16:damaged header' '24:the event table' '32:damaged header' '40:damaged header' \
		'48:claims a size of 0' "240:an event's id list"; do
		record perf.data '' "$LOOP"
		poke perf.data "${field%%:*}" $huge
		refused "${field#*:}"
	done
	record perf.data '' 'bytes 0900000001000400'
	refused 'perf.data: offset 344: a record claims a size of 4 bytes'
	record perf.data '' 'bytes 090000000100f0ff'
	refused 'runs past the end of the data'
	record perf.data 'event cycles fields=0x800' "bytes 0900000001001000$huge"
	refused "a sample's fields run past its end"
	record perf.data '' "bytes 5300000000001000$huge"
	refused 'compressed data is larger than its record'
	record perf.data '' 'bytes 51000000000010000123456789abcdef'
	refused 'cannot decompress'
}

@test "a zstd bomb is refused" {
	export ASAN_OPTIONS=$ASAN_OPTIONS:max_allocation_size_mb=80
	# Each four-byte block stands for 128 KiB of one byte, which reads as records of 32,382 bytes.
	record perf.data '' "bytes 51000000""0000""0efa""28b52ffd0058$(printf '0200107e%.0s' {1..16000})"
	refused 'expands more than the limit of 4096 times'
	record perf.data '' 'bytes 510000000000120028b52ffd00a80200107e'
	refused 'too much memory'
}

@test "other files are refused for what they are" {
	: >perf.data
	refused 'it has only 0 bytes'
	gzip -c "$VMLINUX" >perf.data
	refused 'not a perf recording'
	printf '2ELIFREP%0100d' 0 >perf.data
	refused 'big-endian'
	rm perf.data
	refused 'perf.data: cannot open'
	record perf.data '' "$LOOP"
	strip -o stripped "$VMLINUX"
	run -2 kprof convert stripped -p perf.data -o out
	says 'has no symbols'
}

@test "dump prints objects and offsets that do not depend on the slide" {
	local lines=('module [ext4] 0xffffffffc0100000 0x4000' 'mmap /bin/a\x1b 0x5000 0x1000 0x2000'
		'sample @head 0/0 0x5010/@_text+16/1 @_text+32/0xffffffffc0100008 0x9000/0x5000')
	lines[1]=$(printf '%b' "${lines[1]}")
	record 1.data '' "${lines[@]}"
	SLIDE=0 record 2.data pipe "${lines[@]}"
	kprof dump -p 1.data >text
	diff text - <<-'EOF'
		[unknown]+0x9000 -> /bin/a\x1b+0x2000
		[kernel.kallsyms]+0x20 -> [ext4]+0x8
		/bin/a\x1b+0x2010 -> [kernel.kallsyms]+0x10 mispredicted
	EOF
	cat 2.data | kprof dump -p - | cmp - text
	same '{"sample":0,"from_object":"/bin/a\u001b","from_offset":"0x2010","to_object":"[kernel.kallsyms]","to_offset":"0x10","mispredicted":true}' \
		"$(kprof dump -p 1.data --json | jq -c '.branches[2]')"
	run -0 kprof dump -p 1.data --stats
	says 'zero_branch_entries          1'
}

@test "dump --stats counts every public recording as its manifest does" {
	need_public
	local file expected checked=0
	while read -r file expected; do
		same "$file $expected" "$file $(kprof dump -p "$PUBLIC/$file" --stats --json |
			jq -j '.samples, " ", .branch_entries, " ", .kernel_branch_entries, " ", .zero_branch_entries')"
		((++checked))
	done < <(awk -F '\t' '$12 ~ /^[0-9]+$/ { print $1, $12, $13, $14, $16 }' "$PUBLIC/MANIFEST.tsv")
	[ "$checked" -ge 50 ]
	# perf 6.1, which made the manifest, cannot read COMPRESSED2.
	same 547 "$(kprof dump -p "$PUBLIC/linux-perf-data/fibo.compressed2.pipe.data" --stats --json | jq .samples)"
}

@test "dump agrees with perf script on the public recordings' user-space branches" {
	need_public
	need perf
	local file
	for file in perf_data_converter/perf.data.branch{-3.8,-4.14,_stack_hw_index} autofdo/test.lbr; do
		perf script -f -i "$PUBLIC/$file" --symfs "$PWD" -F brstackoff,dso 2>/dev/null | tr -s ' ' '\n' |
			sed -nE 's|^(0x\w+)\((/[^()]*)\)/(0x\w+)\((/[^()]*)\)/.*|\2+\1 -> \4+\3|p' | grep -v '\.ko+' | sort >theirs
		kprof dump -p "$PUBLIC/$file" | sed 's/ mispredicted//' | grep '^/.* -> /' | grep -v '\.ko+' | sort >ours
		[ -s theirs ]
		same "" "$(comm -13 ours theirs)"
		# Where the kernel's map covers all addresses, perf gives it some of user space too.
		[[ $file == *-3.8 ]] || cmp ours theirs
	done
}
