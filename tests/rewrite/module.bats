#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof optimize` on a module: what moves, and that the result still computes the same.

load ../support/common
load ../support/kernel

MOVED='after_panic blacklisted calls_static ends_in_panic plain short_tail_call short_target static_callee'

# module OUT [-DVARIANT...]: also writes OUT.fdata, in which each function skips its cold block.
module() {
	need llvm-bolt-22
	gcc -c "$ROOT/tests/fixtures/kernel/module.S" -o module.o "${@:2}"
	ld -r --build-id module.o -o "$1"
	echo no_lbr >"$1.fdata"
	local type name size
	while read -r _ size type name; do
		[[ $type == [tT] && $name != __pfx_* ]] || continue
		[ "$type" = T ] || name+=/1
		echo "1 $name 0 1000"
		[[ $name == ends_in_panic ]] || printf '1 %s %x 1000\n' "$name" $((0x$size - 5))
	done < <(nm -S --defined-only "$1") >>"$1.fdata"
}

# functions_in FILE SECTION [OFFSET]: the names of those from OFFSET on, without prefixes.
functions_in() {
	objdump -t "$1" | awk -v section="$2" -v from="$(printf %016x "${3:-0}")" '
		$3 == "F" && $4 == section && $1 "" >= from "" && $6 !~ /^__pfx_/ { print $6 }' | sort | xargs
}

# results FILE: links it into a program, and runs that.
results() {
	objcopy --rename-section .runnable=runnable "$1" runnable.o
	gcc -no-pie "$ROOT/tests/fixtures/kernel/module_main.c" runnable.o -o program
	./program
}

# signed IN OUT: appends what scripts/sign-file would, with a made-up signature of 5 bytes.
signed() {
	{ cat "$1" && printf 'SIGNS\0\0\2\0\0\0\0\0\0\0\0\5~Module signature appended~\n'; } >"$2"
}

@test "a function moves only if all that leads to it can follow" {
	module a.ko
	kprof optimize a.ko --profile a.ko.fdata -o b.ko
	same "$MOVED" "$(functions_in b.ko .text "$(size -A a.ko | awk '$1 == ".text" { print $2 }')")"
	same uninstrumented "$(functions_in b.ko .noinstr.text)"
	results a.ko >before
	results b.ko >after
	same 16 "$(wc -l <before)"
	diff before after
	kprof verify a.ko b.ko
	kprof check b.ko
}

@test "without .text, the functions move to a new section" {
	module a.ko
	results a.ko >before
	objcopy --rename-section .text=.text.all a.ko
	kprof optimize a.ko --profile a.ko.fdata -o b.ko --split
	same "$MOVED" "$(functions_in b.ko .text.hot.kprof)"
	results b.ko >after
	diff before after
}

@test "a function's line is found from its offset alone, as decode_stacktrace.sh does it" {
	need llvm-addr2line
	module a.ko -g
	kprof optimize a.ko --profile a.ko.fdata -o b.ko --split
	for file in a.ko b.ko; do
		for name in $MOVED; do
			addr2line -e $file "$(address $file "$name")"
			llvm-addr2line -e $file "$(address $file "$name")"
		done >$file.lines
	done
	diff a.ko.lines b.ko.lines
	same 16 "$(grep -c 'module.S:[1-9]' b.ko.lines)"
	"$BUILD/tests/tools/moved_instructions" a.ko b.ko >pairs
	run -0 "$BUILD/tests/tools/compare_debug" a.ko b.ko <pairs
	grep -q '^line [1-9]' <<<"$output"
}

@test "--split leaves cold blocks at the old place, under a symbol of their own" {
	module a.ko
	kprof optimize a.ko --profile a.ko.fdata -o b.ko --split
	same "$(address a.ko plain)" "$(address b.ko plain.cold.0)"
	same "$(address a.ko static_callee)" "$(address b.ko static_callee.cold.1)"
	run -1 grep blacklisted.cold <(nm b.ko)
	results a.ko >before
	results b.ko >after
	diff before after
	kprof verify a.ko b.ko
}

@test "a prefix moves with its function, and traps fill the old place" {
	module a.ko
	kprof optimize a.ko --profile a.ko.fdata -o b.ko
	same $(($(address b.ko plain) - 16)) $(($(address b.ko __pfx_plain)))
	same 0 $(($(address b.ko plain) % 16))
	objcopy -O binary -j .text b.ko text
	same cc "$(head -c 96 text | od -An -v -tx1 -w1 | sort -u | xargs)"
}

@test "a prefix leaves the alignment before it to the function that may grow into that" {
	module a.ko -DENDS_LIKE_PREFIX
	grep -v ' aligned ' a.ko.fdata >fdata
	kprof optimize a.ko --profile fdata -o b.ko
	[ "$(address a.ko plain)" != "$(address b.ko plain)" ]
	objcopy -O binary -j .text b.ko text
	same '66 90 cc' "$(od -An -tx1 -j $(($(address a.ko __pfx_plain) - 2)) -N 3 text | xargs)"
}

@test "every relocated field holds zero, as the kernel's loader requires" {
	module a.ko
	kprof optimize a.ko --profile a.ko.fdata -o b.ko --split
	for section in .orc_unwind_ip .return_sites __mcount_loc __jump_table .runnable; do
		objcopy -O binary -j $section b.ko table
		same 00 "$(od -An -v -tx1 -w1 table | sort -u | xargs)"
	done
}

@test "the output is the same on every run, and from a compressed input" {
	module a.ko
	kprof optimize a.ko --profile a.ko.fdata -o b.ko
	xz -k a.ko
	kprof optimize a.ko.xz --profile a.ko.fdata -o c.ko
	cmp b.ko c.ko
	[ "$(readelf -n a.ko | grep 'Build ID')" != "$(readelf -n b.ko | grep 'Build ID')" ]
	run -2 kprof optimize a.ko --profile a.ko.fdata -o d.ko.xz
	says 'writes modules uncompressed'
	run -1 kprof optimize b.ko --profile a.ko.fdata -o d.ko
	says 'already optimised'
}

@test "a signed module is refused, unless its signature is to be dropped" {
	module a.ko
	signed a.ko signed.ko
	run -1 kprof optimize signed.ko --profile a.ko.fdata -o b.ko
	says 'is signed'
	says --drop-signature
	[ ! -e b.ko ]
	kprof optimize signed.ko --profile a.ko.fdata -o b.ko --drop-signature
	kprof optimize a.ko --profile a.ko.fdata -o c.ko
	cmp b.ko c.ko
}

@test "a module with nothing to gain keeps its bytes" {
	module a.ko
	printf 'no_lbr\n1 by_hand 0 5\n' >assembly.fdata
	run -0 kprof optimize a.ko --profile assembly.fdata -o b.ko
	says 'with its code unchanged'
	cmp a.ko b.ko
	signed a.ko signed.ko
	kprof optimize signed.ko --profile assembly.fdata -o c.ko --drop-signature
	cmp a.ko c.ko
}

@test "a live patch is left alone" {
	module a.ko -DLIVEPATCH
	run -1 kprof optimize a.ko --profile a.ko.fdata -o b.ko
	says 'is a live patch'
}

@test "--skip leaves a module's function where it is, and decode translates the others" {
	module in.ko
	mkdir installed
	kprof optimize in.ko --profile in.ko.fdata --skip 'static_*' -o installed/miniature.ko
	same "$(nm in.ko | grep ' static_callee$')" "$(nm installed/miniature.ko | grep ' static_callee$')"
	[ "$(nm in.ko | grep ' plain$')" != "$(nm installed/miniature.ko | grep ' plain$')" ]

	# entry_of MODULE: plain's entry, as the kernel prints it.
	entry_of() {
		local start next
		read -r start _ _ next _ < <(nm -n "$1" | grep ' [tT] ' | grep -A 1 ' plain$' | xargs)
		printf 'RIP: 0010:plain+0x0/0x%x [miniature]\n' $((0x$next - 0x$start))
	}
	entry_of installed/miniature.ko >log
	same "$(entry_of in.ko)" "$(kprof decode installed/miniature.ko <log)"
	fixture vmlinux
	same "$(entry_of in.ko)" "$(kprof decode vmlinux --modules installed <log)"
	run -1 kprof decode vmlinux --modules installed <<<'plain+0x0/0x7777 [miniature]'
	same "$(cat log)" "$(kprof decode vmlinux <log)"
}

@test "a few NOPs before a cold part are alignment, and no prefix" {
	module a.ko -DALIGNED_COLD_PART
	kprof optimize a.ko --profile a.ko.fdata -o b.ko
	[ "$(address a.ko with_cold_part.cold)" != "$(address b.ko with_cold_part.cold)" ]
}
