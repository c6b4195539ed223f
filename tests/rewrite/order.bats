#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `kprof optimize` on vmlinux.o: what moves and what is split, and the kernel that is linked from it.

load ../support/common
load ../support/kernel

setup_file() {
	need llvm-bolt-22
	cd "$BATS_FILE_TMPDIR" || return
	ordered vmlinux
}

# verify_refuses compares ./before with ./after.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/* .
	cp vmlinux.o before
	cp vmlinux.ordered.o after
}

# section_of FILE SYMBOL
section_of() {
	objdump -t "$1" | awk -v name="$2" '$NF == name { print $(NF - 2) }' | sort | xargs
}

# overwrite FILE SYMBOL OFFSET BYTES: poke, for a relocatable file.
overwrite() {
	local start
	start=$(objdump -h "$1" | awk -v name="$(section_of "$1" "$2")" '$2 == name { print $6 }')
	printf '%b' "$4" | dd of="$1" bs=1 conv=notrunc status=none seek=$((0x$start + $(address "$1" "$2" "$3")))
}

# with_code SOURCE [-DVARIANT...]: the fixture with more assembly in it, as ./more and ./more.o.
with_code() {
	printf '#include "macros.inc"\n.text\n%s\n' "$1" |
		gcc -c -I "$ROOT/tests/fixtures/kernel" -x assembler-with-cpp - -o extra.o
	EXTRA_OBJECT=$PWD/extra.o fixture more -DOBJECT "${@:2}"
}

# optimize_more LINE...: with these lines, and one for a function that has some weight.
optimize_more() {
	grep -m1 '^1 plain ' vmlinux.fdata | cat - <(printf '%s\n' "$@") >more.fdata
	kprof optimize more.o --profile more.fdata -o out.o --json >summary.json
	link_object out.o out
	behaves_the_same more out
}

@test "the hot code moves together, and the kernel that is linked from it computes the same" {
	for name in plain no_capacity has_kcfi has_exception has_cold; do
		same ".text.hot.kprof optimized" "$(section_of after $name) $(outcome $name)"
	done
	same '.text protected' "$(section_of after entry_code) $(outcome entry_code)"
	behaves_the_same vmlinux vmlinux.ordered
	kprof verify before after
	kprof check before --strict
	kprof check vmlinux.ordered --strict
	same 'true true' "$(kprof check vmlinux.ordered --json | jq -r '.note | "\(.optimized) \(.loaded)"')"
	kprof optimize vmlinux.o --profile vmlinux.fdata -o again.o
	cmp after again.o
}

@test "a callee follows its main caller, in the order of the calls, and the busiest tree comes first" {
	with_code '
		.irp name, first, second, rare, alone
		FUNCTION \name; FILLER 2; RETURN; END \name
		.endr
		FUNCTION caller; call second; call rare; call first; RETURN; END caller'
	call=$(offset_of more caller second)
	optimize_more '0 [unknown] 0 1 caller 0 0 1000' '0 [unknown] 0 1 alone 0 0 500' \
		"$(printf '1 caller %x 1 %s 0 0 %d\n' "$call" second 900 $((call + 5)) rare 10 $((call + 10)) first 1000)"
	same 'caller second first alone rare' "$(nm -n out | grep -owE 'caller|first|second|rare|alone' | xargs)"
}

@test "cold blocks stay at the old place, under the function's name, and unwind" {
	same "$(address before no_capacity)" "$(address after no_capacity.cold.0)"
	code vmlinux.ordered no_capacity.cold.0 | grep -q 'cs call'
	state() {
		kprof check vmlinux.ordered --dump orc |
			awk -v addr="x${1#0x}" '"x" $1 <= addr { sp = $4 } END { print sp }'
	}
	same sp:sp+8 "$(state "$(address vmlinux.ordered no_capacity)")"
	same sp:sp+16 "$(state "$(address vmlinux.ordered no_capacity.cold.0 5)")"
}

@test "a cold part's name survives old kernels' trimming, and never takes the compiler's" {
	objcopy --redefine-sym no_capacity=no_capacity.llvm.7 --redefine-sym has_cold.cold=key_into_cold.cold.0 before
	sed -i 's/ no_capacity / no_capacity.llvm.7 /g; /has_cold.cold/d' vmlinux.fdata
	kprof optimize before --profile vmlinux.fdata -o after
	same .text "$(section_of after no_capacity.llvm_7.cold.0)"
	same 1 "$(nm after | grep -c key_into_cold.cold)"
}

@test "a function of the kprobe blacklist moves whole, and one of a tested range moves within it" {
	same .text.hot.kprof "$(section_of after unprobed)$(section_of after unprobed.cold.0)"
	same '.sched.text .sched.text' "$(section_of after sleeps) $(section_of after sleeps.cold.0)"
	[ "$(address before sleeps)" != "$(address after sleeps)" ]
	"$BUILD/tests/verify/without_rule" mobility before vmlinux.fdata after
	verify_refuses code.split
	says unprobed
}

@test "with live patching, functions move whole, and those that share a name stay in their order" {
	with_code 'FUNCTION helper, local; UNLESS_ZERO 1f; FILLER 2; 1: RETURN; END helper' -DLIVEPATCH
	echo '0 [unknown] 0 1 helper/2 0 0 1000' >>more.fdata
	run -0 kprof optimize more.o --profile more.fdata -o after
	says 'split 0 of them, because of live patching'
	same '.text.hot.kprof .text .text' "$(section_of after no_capacity) $(section_of after helper)"
	run -1 kprof optimize more.o --profile more.fdata -o after --split
	says CONFIG_LIVEPATCH
	cp more.o before
	"$BUILD/tests/verify/without_rule" namesakes before more.fdata after
	verify_refuses code.namesake
}

@test "a split does not verify in a kernel with live patching" {
	for file in before after; do
		objcopy --redefine-sym jumps_in=klp_enable_patch $file
	done
	verify_refuses code.split
}

@test "--no-split moves functions whole, and --in-place moves none" {
	kprof optimize before --profile vmlinux.fdata -o whole.o --no-split --json >whole.json
	kprof optimize before --profile vmlinux.fdata -o fixed.o --in-place --json >fixed.json
	same 'null true' "$(jq -r '"\(.split) \(.moved.functions > 20)"' whole.json)"
	same 'null null' "$(jq -r '"\(.split) \(.moved)"' fixed.json)"
	same "$(nm before | grep -i ' t ')" "$(nm fixed.o | grep -i ' t ')"
	for name in whole fixed; do
		link_object $name.o $name
		behaves_the_same vmlinux $name
	done
	run -2 kprof optimize before --profile vmlinux.fdata -o out --in-place --split
}

@test "a linked kernel is optimised in place, and is told what vmlinux.o would add" {
	run -0 kprof optimize vmlinux --profile vmlinux.fdata -o out
	says '`make kernel-bolt` optimises vmlinux.o, and would pack the code that ran into 4 KiB'
	run -1 kprof optimize vmlinux --profile vmlinux.fdata -o out --split
	says 'a linked kernel has no space for cold parts'
	run -2 kprof verify vmlinux vmlinux.ordered
	says 'kprof verify vmlinux.o .tmp_kprof/vmlinux.o'
}

@test "a place that the other part enters is guarded, if the kernel optimises kprobes" {
	guard=$(code vmlinux.ordered key_into_cold.cold.0 | sed -n 2p)
	[[ $guard == *jmp*'<key_into_cold.cold.0+'* ]]
	overwrite after key_into_cold.cold.0 0 '\xcc\xcc\xcc\xcc\xcc'
	verify_refuses code.probe
	ordered unguarded -DNO_OPTPROBES
	[[ $(code unguarded.ordered key_into_cold.cold.0 | sed -n 2p) != *jmp* ]]
}

@test "a cold part under another name is caught" {
	objcopy --redefine-sym no_capacity.cold.0=traps.cold.9 after
	verify_refuses code.split
	says 'bears its name'
}

@test "a switch table follows its cases, unless anything but the jump can read it" {
	same optimized "$(outcome has_switch)"
	for other_use in '' 'lea table(%rip), %rcx' 'mov table + 8, %rcx' '.globl table'; do
		with_code "
			FUNCTION chooses; $other_use; and \$1, %edi; jmp *table(,%rdi,8)
			1: mov \$5, %eax; RETURN
			2: mov \$7, %eax; RETURN
			END chooses; RUNNABLE chooses
			.section .rodata; table: .quad 1b, 2b"
		optimize_more '0 [unknown] 0 1 chooses 0 0 1000'
		same "$([ -z "$other_use" ] && echo optimized || echo referenced)" "$(outcome chooses)"
	done
}

@test "a hot .cold part of the compiler's moves as it is" {
	with_code ''
	optimize_more '0 [unknown] 0 1 has_cold.cold/1 0 0 1000' '0 [unknown] 0 1 has_cold 0 0 1000'
	same .text.hot.kprof "$(section_of out.o has_cold.cold)"
	same "$(code more has_cold.cold | wc -l)" "$(code out has_cold.cold | wc -l)"
}

@test "assembly moves as it is if it is only ever called, and not if its address is taken" {
	printf '.globl %s; .type %s, @function; .p2align 4; %s: jmp 1f; 1: ret; .size %s, . - %s\n' \
		first{,,,,} called{,,,,} copied{,,,,} | as -o routines.o
	echo 'call called; call copied; mov $copied, %rax; ret' | as -o user.o
	ld -r -z noexecstack before routines.o user.o -o joined.o
	printf '0 [unknown] 0 1 %s 0 0 1000\n' called copied >joined.fdata
	grep '^1 plain ' vmlinux.fdata >>joined.fdata
	kprof optimize joined.o --profile joined.fdata -o out.o --json >summary.json
	same '.text.hot.kprof assembly' "$(section_of out.o called) $(outcome copied)"
	objdump -d out.o | grep -A 1 '<called>:' | grep -q jmp
}

@test "assembly at the end of a section does not pass for the C file that starts the next" {
	# This only makes .text.next the section after .text.
	echo '.section .text.next, "ax"' | as -o order.o
	echo '__attribute__((used)) static void here(void) {}
		__attribute__((used, section(".text.next"))) static void there(void) {}' >both.c
	gcc -c both.c
	echo '.globl copied; .type copied, @function; .p2align 4; copied: jmp 1f; 1: ret
		.size copied, . - copied; mov $copied, %rax; ret; .data; local: .byte 0' | as -o routines.o
	echo '0 [unknown] 0 1 copied 0 0 1000' >joined.fdata
	grep '^1 plain ' vmlinux.fdata >>joined.fdata
	# The kernel's linker script joins such sections, and leaves only a symbol between them.
	echo 'SECTIONS { .text 0 : { *(.text) __next_text_start = .; *(.text.next) } }' >joining.lds
	for script in '' joining.lds; do
		ld -r -z noexecstack ${script:+-T "$script"} order.o before both.o routines.o -o joined.o
		kprof optimize joined.o --profile joined.fdata -o out.o --json >summary.json
		same '.text assembly' "$(section_of out.o copied) $(outcome copied)"
	done
}

@test "a function that never ran moves along if its short jump would hold a hot one back" {
	with_code '
		FUNCTION wrapper; inc %edi; jmp wrapped; END wrapper; RUNNABLE wrapper
		FUNCTION wrapped, local; lea 3(%rdi), %eax; RETURN; END wrapped'
	code more wrapper | grep -q ':.eb '
	optimize_more '0 [unknown] 0 1 wrapped/1 0 0 1000'
	same '.text.hot.kprof .text.hot.kprof' "$(section_of out.o wrapper) $(section_of out.o wrapped)"
}

@test "more sections than a symbol can number, and kCFI traps in many sections, as LTO leaves them" {
	with_code '
		.altmacro
		.macro PIECE number; .section .rodata.\number, "a"; .byte 0; .endm
		.set count, 0
		.rept 66000; PIECE %count; .set count, count + 1; .endr
		.noaltmacro
		IN_SECTION .text.late
		FUNCTION late; xor %eax, %eax; UNLESS_ZERO 1f; FILLER 6; 1: RETURN; END late; RUNNABLE late'
	objcopy --rename-section __kcfi_traps=.kcfi_traps more.o
	sed -i '/ 0 1$/d' more.fdata
	kprof optimize more.o --profile more.fdata -o out.o --json >summary.json
	same 'optimized optimized' "$(outcome late) $(outcome has_kcfi)"
	readelf -h out.o | grep -q 'Number of section headers: *0 (66'
	link_object out.o out
	behaves_the_same more out
}

@test "a bzImage leaves the code map out, and a kernel without it is not taken for the compiler's" {
	objcopy -R .comment -S vmlinux.ordered packed
	run -1 grep -q KPROFMAP packed
	strip -g -o stripped vmlinux.ordered
	echo "B $(address stripped plain | cut -c3-) $(address stripped plain | cut -c3-) 1 0" >branches
	run -1 kprof convert stripped --pa -p branches -o out
	says 'its code map has been stripped'
}

@test "report shows the same functions before and after, though every address differs" {
	kprof report vmlinux --profile vmlinux.fdata --optimized vmlinux.ordered --json >json
	same "$(jq .moved.functions summary.json)" "$(jq .optimized.functions json)"
	jq -e '.optimized | .after.taken_branches < .before.taken_branches / 2' json
	kprof report vmlinux --profile vmlinux.fdata --optimized vmlinux.ordered --html page.html
	# The new code of `calls` names its callee, which is at another address in each file.
	[ "$(grep -o '"callq  *helper"' page.html | wc -l)" -eq 1 ]
	run -1 grep '"callq  *0x' page.html
}

@test "every one of 1,000 seeded mutants of the optimised object is caught, bar those that change nothing" {
	run -0 "$BUILD/tests/tools/mutate_verify" before after 1 1000
	[[ ${lines[-1]} =~ ^total:\ ([0-9]+)\ caught,\ [0-9]+\ exempt,\ 0\ missed$ ]]
	[ "${BASH_REMATCH[1]}" -ge 950 ]
}

@test "the call graph that Clang writes with AutoFDO keeps its symbols, and verify notices if it does not" {
	need clang-19 ld.lld
	local offset size
	echo '.cg_profile calls, plain, 5' | clang-19 -c -x assembler - -o graph.o
	ld.lld -r vmlinux.o graph.o -o before
	kprof optimize before --profile vmlinux.fdata -o after
	same 'calls plain' "$(readelf -rW after | awk '$3 == "R_X86_64_NONE" { print $5 }' | xargs)"
	place() {
		readelf -SW "$1" | sed -n 's/.*\.rel\.llvm.* REL *0* \([0-9a-f]*\) \([0-9a-f]*\).*/0x\1 0x\2/p'
	}
	read -r offset size < <(place before)
	dd if=before of=after bs=1 skip=$((offset)) count=$((size)) conv=notrunc status=none \
		seek=$(($(place after | cut -d ' ' -f 1)))
	verify_refuses file.stray-change
}
