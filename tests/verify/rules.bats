#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# Rules of verify, each on a function that is written out before and after its rewrite.

load ../support/common
load ../support/kernel

FIXTURES=$ROOT/tests/fixtures/kernel

setup_file() {
	gcc -c "$FIXTURES/assembly.S" -o "$BATS_FILE_TMPDIR/assembly.o"
}

# kernel_with OUT CODE [-DOPTION...]
kernel_with() {
	echo "$2" >body.S
	gcc -c -I. "$FIXTURES/subject.S" -o subject.o "${@:3}"
	link_kernel "$1" subject.o "$BATS_FILE_TMPDIR/assembly.o"
}

# rewritten OLD NEW [-DOPTION...]
rewritten() {
	kernel_with before "$1" "${@:3}"
	kernel_with after "$2" "${@:3}"
}

# reordered FIRST LAST [-DOPTION...]: a cold block between the two moves behind them.
reordered() {
	rewritten "$1; jne 8f; FILLER 3; 8: $2" "$1; je 9f; 8: $2; 9: FILLER 3; jmp 8b" "${@:3}"
}

# shortened LAST [-DOPTION...]: a jump to the next instruction goes, so LAST ends earlier.
shortened() {
	rewritten "jmp 1f; 1: $1" "1: $1" '-DAFTER=.org subject + 32, 0x90' "${@:2}"
}

# replace_relocation SYMBOL FIELD BYTES: writes into the Elf64_Rela of the last that names SYMBOL.
replace_relocation() {
	local table index
	table=$(readelf -rW after | awk '/.rela.text/ { print $6 }')
	index=$(readelf -rW after | awk -v name="$1" '/^Reloc/ { text = /.rela.text/ }
		text && /^ffff/ { if ($5 == name) found = count + 0; count++ } END { print found }')
	printf '%b' "$3" | dd of=after bs=1 conv=notrunc status=none seek=$((table + 24 * index + $2))
}

@test "the manual lists every rule, and some test triggers each" {
	in_source=$(grep -ohE '"(file|code|sweep|table|relocation|unwind)\.[a-z0-9-]+"' \
		"$ROOT"/kprof/verify/*.c | tr -d '"' | sort -u)
	in_manual=$(sed -n '/^## Rules/,/^## Assumptions/s/^| \(`[^|]*\) |.*/\1/p' "$ROOT/docs/verify.md" |
		tr -d '`' | tr -s ', ' '\n' | sort -u)
	in_tests=$(sed -n 's/^\t*\(verify_refuses\|both_refuse\) //p' "$ROOT"/tests/*/*.bats |
		grep -oE '\b[a-z]+\.[a-z0-9-]+' | sort -u)
	[ "$(wc -l <<<"$in_source")" -ge 39 ]
	diff <(echo "$in_source") <(echo "$in_manual")
	diff <(echo "$in_source") <(echo "$in_tests")
}

@test "verify includes file readers only, and uses no judgement from them" {
	readers='lib/base/.*|lib/elf/image.h|arch/x86/relocs.h|orc/orc.h|sections/table.h'
	readers+='|kprof/object/(addr_map|note).h|kprof/verify/.*'
	cd "$ROOT/kprof/verify"
	same '' "$(sed -n 's/^#include "\(.*\)"/\1/p' ./*.[ch] | grep -vxE "$readers")"
	same '' "$(grep -lE '<Zydis|\bfollows_code\b|names_symbols|(->|\.)sorted\b' ./*.[ch])"
	# Those headers include others, so the compiler's word on what is called counts too.
	same '' "$(nm -u "$BUILD"/obj/kprof/verify/*.o |
		grep -E ' (Zydis|insns?_|symtab_|function_|object_|kernel_|func_|safety_|code_hash)')"
}

@test "another order of blocks is accepted" {
	reordered 'test %edi, %edi' RETURN
	kprof verify before after
	rewritten '{disp32} mov 0(%rdi), %eax; RETURN' 'mov (%rdi), %eax; RETURN'
	kprof verify before after
}

@test "instructions that capstone lacks are still measured" {
	reordered 'rdpkru; wrpkru; serialize; rdpid %rax; tpause %ecx; rdsspq %rax; ud1 (%eax), %eax' \
		'vpternlogd $1, slot(%rip), %zmm1, %zmm2; RETURN'
	kprof verify before after
}

@test "old code that is never reached, and new code that was not there" {
	rewritten 'RETURN; inc %eax' 'RETURN; dec %eax'
	verify_refuses code.unreached code.invented
}

@test "bytes that are no instruction" {
	rewritten 'nop; RETURN' '.byte 0x06; RETURN'
	verify_refuses code.undecodable
}

@test "a branch into an instruction" {
	rewritten 'jne 1f; FILLER 1; 1: RETURN' 'jne 1f - 1; FILLER 1; 1: RETURN'
	verify_refuses code.differs sweep.branch
}

@test "a jump that hides behind data in other code is found" {
	reordered 'test %edi, %edi' '.Linside: RETURN' \
		'-DAFTER=.org subject + 64, 0xcc; hides: jmp 1f; .byte 0xb8; 1: jmp subject + 22; nop; ret'
	verify_refuses code.referenced
}

@test "a function that grows into other code, or leaves more than padding" {
	shortened RETURN
	poke after subject 15 '\xc3'
	verify_refuses code.padding
	kernel_with after 'RETURN; .set .Lsize, 600' '-DAFTER=.size subject, 600'
	verify_refuses code.room
}

@test "NOPs before code are a prefix, with or without a symbol" {
	options='-DAFTER=.org subject + 32, 0x90; unnamed: ret'
	rewritten 'RETURN' '{disp32} jmp 1f; 1: RETURN' "$options"
	verify_refuses code.room code.protected
}

@test "a last instruction may run on only into the same code" {
	for last in 'DIRECT_CALL plain' 'TRAP 1' 'call *%rax' 'STATIC_CALL call, 0' 'inc %eax' 'jne plain'; do
		kernel_with before "jmp 1f; 1: $last"
		kernel_with after "$last" -DAFTER=int3
		verify_refuses code.runs-on
		kernel_with after "$last"
		kprof verify before after
	done
	for last in 'DIRECT_CALL never_returns' 'TRAP 1, 0'; do
		kernel_with before "jmp 1f; 1: $last"
		kernel_with after "$last" -DAFTER=int3
		kprof verify before after
	done
}

@test "a jump or return to any sum" {
	for jump in 'jmp *%rdx' 'THUNK jmp __x86_indirect_thunk_r11' 'push %rdx; RETURN' \
		'push %rdx; jmp plain' 'mov %rdx, 8(%rdi); jmp *8(%rdi)' 'xchg %rdx, %rcx; jmp *%rcx'; do
		reordered 'mov (%rdi), %rdx; add %rsi, %rdx; mov %rdx, %r11' "$jump"
		verify_refuses code.indirect
	done
}

@test "a tail call through any plain pointer is accepted" {
	for load in 'mov 8(%rdi), %r11' 'mov 8(%rsp), %r11' 'DIRECT_CALL plain; mov %rax, %r11' \
		'and $-4, %r11' 'mov $subject, %rdi; lea 0(%rip), %rsi' 'add $8, %rdi; mov (%rdi), %r11'; do
		reordered "$load" 'THUNK jmp __x86_indirect_thunk_r11; int3'
		kprof verify before after
	done
}

@test "a sum of a code address, wherever it is made and used" {
	for sum in 'mov $subject, %rdx; add $40, %rdx; mov %rdx, slot(%rip)' \
		'lea 0(%rip), %rdx; movzbl 24(%rdx), %eax' \
		'lea subject(%rsi), %rdx; call *%rdx' \
		'mov $subject, %rdi; DIRECT_CALL adds_to_pointer; call *%rax'; do
		reordered "$sum" 'FILLER 9; RETURN'
		verify_refuses code.computed
	done
	rewritten 'DIRECT_CALL skips_jump; jmp 1f; inc %eax; jmp 1f; 1: RETURN' \
		'DIRECT_CALL skips_jump; 1: RETURN'
	verify_refuses code.computed
}

@test "an array of code addresses ends with its symbol, or else at the next one" {
	# array_with TEXT: the sum would miss its instruction if the array took in the last pointer.
	array_with() {
		reordered "mov array(, %rsi, 8), %rdx; add \$40, %rdx; call *%rdx
			.pushsection .rodata; array: .quad __fentry__; $1; .quad subject; .popsection" \
			'FILLER 9; RETURN'
	}
	array_with 'next:'
	kprof verify before after
	for text in '' '.type array, @object; .size array, 16; member:'; do
		array_with "$text"
		verify_refuses code.computed
	done
}

@test "a register that is compared with the address of a code pointer does not hold it" {
	pointer='.pushsection .rodata; pointer: .quad subject; .popsection'
	for test in cmp mov; do
		reordered "$pointer; $test \$pointer, %rax; mov (%rax), %rdx; mov (%rsi, %rdx), %rcx" RETURN
		if [ $test = cmp ]; then kprof verify before after; else verify_refuses code.computed; fi
	done
}

@test "an alternative that is torn apart, or that cannot move" {
	reordered 'ALTERNATIVE_ENTRY 3, lfence; FILLER 1' RETURN
	verify_refuses code.alternative
	reordered 'REPLACED_BY .byte 0xeb, 0x09, 0x90, 0x90, 0x90; .nops 5' RETURN
	verify_refuses code.pinned
}

@test "a jump that went from between sti and cli" {
	rewritten 'sti; jmp 1f; 1: cli; RETURN' 'sti; cli; RETURN'
	verify_refuses code.differs
	says 'no interrupt can come in'
}

@test "lists of sites that lost an entry, or did not follow" {
	rewritten 'DIRECT_CALL plain; RETURN' 'call plain; RETURN'
	verify_refuses table.shape
	rewritten 'DIRECT_CALL plain; STATIC_CALL call, 0; RETURN' \
		'SITE .call_sites; SITE .return_sites; STATIC_CALL "nop; call", 0; call plain; jmp __x86_return_thunk'
	verify_refuses sweep.call-sites sweep.static-calls sweep.return-sites
}

@test "relocations that are lost, added, changed or cut" {
	reordered 'mov $slot, %rax' RETURN
	replace_relocation .data 16 '\x7f'
	verify_refuses relocation.differs
	replace_relocation .data 0 '\x1b'
	verify_refuses relocation.lost relocation.invented
	rewritten '1: {disp32} mov 0(%rdi), %eax; .reloc 1b + 2, R_X86_64_32S; RETURN' 'mov (%rdi), %eax; RETURN'
	verify_refuses relocation.field
}

@test "ORC that did not follow, or that has another size" {
	rewritten 'jmp 1f; 1: PUSH_REG %rbx, 16; POP_REG %rbx, 8; RETURN' \
		'push %rbx; POP_REG %rbx, 16; RETURN; ORC 8'
	verify_refuses unwind.moved
	kernel_with after 'push %rbx; pop %rbx; RETURN'
	verify_refuses unwind.shape
}
