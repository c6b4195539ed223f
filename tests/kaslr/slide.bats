#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2030,SC2031
# `kprof slide`, and how `kprof convert` ties a recording to its kernel.

load ../support/common
load ../support/recorded

@test "the slide comes from _text or _stext, in any form of the record" {
	local line
	for line in 'kernel _text @_text' 'kernel _stext @_stext' "kernel _text @_text $(build_id "$VMLINUX")"; do
		make_recording perf.data "$line" "$LOOP"
		same "$SLIDE" "$(kprof slide "$VMLINUX" -p perf.data)"
		kprof convert "$VMLINUX" -p perf.data -o out
		profile_is out "${LOOP_LINES[@]}"
	done
	same "$SLIDE build-id" "$(kprof slide "$VMLINUX" -p - --json <perf.data | jq -j '.slide, " ", .evidence')"
}

@test "slide zero or not, with the build-id matching, absent or wrong" {
	for SLIDE in 0x0 0x1a00000; do
		record perf.data '' "$LOOP"
		run -0 kprof slide "$VMLINUX" -p perf.data
		same "$SLIDE" "$output"

		make_recording perf.data 'release 6.12.0-test' 'kernel _text @_text' "$LOOP"
		run -0 kprof convert "$VMLINUX" -p perf.data -o out
		says 'no build-id to compare; going by the kernel release'
		profile_is out "${LOOP_LINES[@]}"
		rm out

		make_recording perf.data 'build-id [kernel.kallsyms] 0123456789abcdef' 'kernel _text @_text' "$LOOP"
		run -1 kprof slide "$VMLINUX" -p perf.data
		run -1 kprof convert "$VMLINUX" -p perf.data -o out
		says "its build-id is 0123456789abcdef, and that of $VMLINUX is $(build_id "$VMLINUX")"
		[ ! -e out ]
		kprof convert "$VMLINUX" -p perf.data -o out --ignore-build-id
		profile_is out "${LOOP_LINES[@]}"
	done
}

@test "build-ids of 8 and 16 bytes match, with their length or padded" {
	local id form
	for id in 0123456789abcdef 00112233445566778899aabbccddeeff; do
		"$FIXTURE/link-kernel" short 1 --build-id=0x$id
		for form in '' padded; do
			make_recording perf.data "build-id [kernel.kallsyms] $id $form" 'kernel _text @_text'
			same build-id "$(kprof slide short -p perf.data --json | jq -r .evidence)"
		done
		make_recording perf.data "build-id [kernel.kallsyms] ${id}01 padded" 'kernel _text @_text'
		run -1 kprof slide short -p perf.data
	done
}

@test "a damaged build-id table costs only the build-ids" {
	record perf.data 'build-id /bin/sh 0123456789abcdef damaged' "$LOOP"
	run -0 kprof convert "$VMLINUX" -p perf.data -o out
	says 'the build-id table is damaged'
	profile_is out "${LOOP_LINES[@]}"
}

@test "with no build-id, another release or other code gives the kernel away" {
	make_recording perf.data 'release 6.1.0' 'kernel _text @_text' "$LOOP"
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says 'its release is 6.1.0'
	make_recording perf.data 'kernel _text @_text' "$LOOP" 'sample @head @skip+1/@tail @head/@done'
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says '25.0% of its branches'
	make_recording perf.data 'kernel _text @_text+4096' "$LOOP"
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says 'KASLR cannot move _text to its recorded address'
	[ ! -e out ]
}

@test "a hidden or missing kernel address is never slide 0, and --kallsyms or --slide rescues it" {
	local line
	write_kallsyms kallsyms
	for line in 'kernel _text 0:kptr_restrict' ':no mmap record for the kernel'; do
		make_recording perf.data "${line%:*}" "$LOOP"
		run -1 kprof slide "$VMLINUX" -p perf.data
		says "${line#*:}"
		run -1 kprof convert "$VMLINUX" -p perf.data -o out
		says 'give --kallsyms'
		kprof convert "$VMLINUX" -p perf.data -o out --kallsyms kallsyms
		profile_is out "${LOOP_LINES[@]}"
		kprof convert "$VMLINUX" -p perf.data -o out --slide "$SLIDE"
		profile_is out "${LOOP_LINES[@]}"
		run -1 kprof convert "$VMLINUX" -p perf.data -o out --slide 0x200000
	done
	SLIDE=0x400000 record perf.data '' "$LOOP"
	run -1 kprof convert "$VMLINUX" -p perf.data -o out --kallsyms kallsyms
	says 'states another KASLR slide than'
}

@test "kallsyms gives the slide, however it was saved" {
	write_kallsyms kallsyms
	same "$SLIDE" "$(kprof slide "$VMLINUX" --kallsyms kallsyms)"
	{ printf '\xef\xbb\xbf' && sed 's/$/\r\n\r/' kallsyms | head -c -4; } >saved
	same "$SLIDE" "$(kprof slide "$VMLINUX" --kallsyms saved)"
}

@test "zeroed, foreign, few or damaged symbols are refused" {
	write_kallsyms kallsyms
	sed 's/^[0-9a-f]*/0000000000000000/' kallsyms >bad
	run -1 kprof slide "$VMLINUX" --kallsyms bad
	says 'kernel.kptr_restrict=0'
	sed -E '/filler[12]/s/0 T/8 T/' kallsyms >bad
	run -1 kprof slide "$VMLINUX" --kallsyms bad
	says "another kernel's symbols"
	grep _text kallsyms >bad
	run -1 kprof slide "$VMLINUX" --kallsyms bad
	says 'at least 16 must agree'
	sed '3s/^f/x/' kallsyms >bad
	run -2 kprof slide "$VMLINUX" --kallsyms bad
	says 'bad: line 3: expected a hexadecimal address'
}

@test "the running kernel is not the fixture" {
	[ -r /proc/kallsyms ] || skip 'there is no /proc/kallsyms'
	run -1 kprof slide "$VMLINUX"
	says '/proc/kallsyms: '
}

@test "arm64 has a slide and a dump, and no profile" {
	cp "$VMLINUX" arm64
	poke arm64 18 b700
	make_recording perf.data 'arch aarch64' 'kernel _text @_text+65536' 'sample 0 @_text+65540/@_text+65600'
	same 0x1a10000 "$(kprof slide arm64 -p perf.data)"
	same '[kernel.kallsyms]+0x4 -> [kernel.kallsyms]+0x40' "$(kprof dump -p perf.data)"
	run -2 kprof convert arm64 -p perf.data -o out
	same 1 ${#lines[@]}
	says 'x86-64 only'
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says 'recorded on aarch64'
}

@test "public recordings give their slides" {
	need_public
	local case file symbol linked machine slide
	for case in 'perf_data_converter/perf.data.branch-3.8 _stext 0xffffffff81000198 3e00 0x15600000' \
		'perf_data_converter/perf.data.branch-4.14 _text 0xffffffff81000000 3e00 0x33200000' \
		'autofdo/perf-kernel.data _stext 0xffffffc010080800 b700 0x242f600000' \
		'platform_system_extras/perf_test_vmlinux.data _stext 0xffffffc008010000 b700 0x1c70800000'; do
		read -r file symbol linked machine slide <<<"$case"
		as -o empty.o </dev/null
		ld -e 0 --defsym "$symbol=$linked" empty.o -o kernel
		poke kernel 18 "$machine"
		same "$slide" "$(kprof slide kernel -p "$PUBLIC/$file")"
	done
}
