#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Code from other compilers and compiler modes, linked into the fixture.

load ../support/common
load ../support/kernel

# with_compiled COMPILER [FLAG...]: vmlinux has compiled.c between its C and its assembly.
with_compiled() {
	need llvm-bolt-22 "$1"
	"$@" -O2 -mcmodel=kernel -fno-pic -fno-asynchronous-unwind-tables -fcf-protection=none \
		-c "$ROOT/tests/fixtures/kernel/compiled.c" -o compiled.o
	link_with compiled.o
}

# link_with OBJECT: its sections of code become one, with some space after it.
link_with() {
	echo 'SECTIONS { .text : { *(.text .text.*) . += 32; } = 0xcccccccc }' >merge.lds
	ld -r -T merge.lds "$1" -o extra.o
	EXTRA_OBJECT=$PWD/extra.o fixture vmlinux -g
}

optimize() {
	kprof optimize vmlinux --profile vmlinux.fdata -o out --json >summary.json
}

@test "DWARF tells C from assembly where the symbol table cannot" {
	for compiler in gcc clang; do
		with_compiled $compiler
		optimize
		same assembly "$(outcome compiled)"
		with_compiled $compiler -g
		optimize
		same 'optimized assembly' "$(outcome compiled) $(outcome copy_by_hand/1)"
	done
}

@test "one assembly file that names itself does not make the rest pass for C" {
	need llvm-bolt-22
	fixture vmlinux
	objcopy --redefine-sym assembly.o=reserve.S vmlinux
	optimize
	same assembly "$(outcome untraced)"
}

@test "a function that Propeller has cut into sections is left" {
	with_compiled clang -g -fbasic-block-sections=all -funique-basic-block-section-names
	nm vmlinux | grep -q 'compiled.__part.1'
	optimize
	same "$(code vmlinux compiled)" "$(code out compiled)"
	behaves_the_same vmlinux out
}

@test "a kernel that is built to be profiled for Propeller is refused by name" {
	need clang
	flag=-fbasic-block-address-map
	clang $flag -fsyntax-only -x c /dev/null 2>/dev/null || flag=-fbasic-block-sections=labels
	with_compiled clang $flag
	run -1 kprof optimize vmlinux --profile vmlinux.fdata -o out
	says CONFIG_PROPELLER_CLANG
}

@test "a build for AutoFDO is optimised like any other" {
	with_compiled clang -gmlt -fdebug-info-for-profiling -mllvm -enable-fs-discriminator=true
	optimize
	same optimized "$(outcome compiled)"
}

@test "Rust code is left" {
	need llvm-bolt-22 rustc
	cat >rusty.rs <<-'EOF'
		#![no_std]
		#[no_mangle]
		pub unsafe extern "C" fn rusty(number: i32, sink: *mut i32) {
		    if number == 0 { sink.write_volatile(1); sink.write_volatile(2); }
		    sink.write_volatile(3);
		}
	EOF
	rustc --crate-type=lib --emit=obj -O -g -Cpanic=abort -Crelocation-model=static \
		-Ccode-model=kernel rusty.rs
	objcopy -R .eh_frame rusty.o
	link_with rusty.o
	optimize
	same assembly "$(outcome rusty)"
}
