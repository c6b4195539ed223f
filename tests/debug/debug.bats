#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# DWARF after code has moved, as libdw, LLVM, binutils and gdb read it.

load ../support/common
load ../support/kernel
load readers

# program COMPILER [FLAG...]: builds `before`.
program() {
	need "$1" llvm-symbolizer
	"$ROOT/tests/fixtures/debug/build" before "$@"
}

follows() {
	local seed
	program "$@"
	for seed in 3 2 1; do
		shuffle $seed
		run -0 ask_libdw
	done
	answered unit line scopes variables frame returns entries strings
	every_stack_is_kept
	run -0 readelf --debug-dump=info,abbrev,line,frames,aranges after
	[[ $output != *Warning* ]]
}

# section_size FILE NAME
section_size() {
	readelf -SW "$1" | awk -v name="$2" '{ sub(/.*\] /, "") } $1 == name { print $5 }'
}

@test "GCC's DWARF 5 follows the code" {
	follows gcc -gdwarf-5
	same "$(section_size before .debug_info)" "$(section_size after .debug_info)"
}

@test "GCC's DWARF 4 follows the code, with macros and type units" {
	follows gcc -gdwarf-4 -g3 -fdebug-types-section
	for file in before after; do
		readelf --debug-dump=macro $file | grep -o 'filename: .*' >$file.macros
		llvm-dwarfdump --debug-types $file | grep decl_file >$file.types
	done
	cmp before.macros after.macros
	cmp before.types after.types
}

@test "Clang's DWARF 5 follows the code" {
	follows clang -gdwarf-5
	run -0 llvm-dwarfdump --verify after
}

@test "Clang's DWARF 4 follows the code" {
	follows clang -gdwarf-4
	run -0 llvm-dwarfdump --verify after
}

@test "DWARF follows the code after ThinLTO, and after full LTO, whose units share their tables" {
	need ld.lld
	for mode in thin full; do
		follows clang -gdwarf-5 -flto=$mode -fuse-ld=lld -Wl,-u,unwind,-u,gather,-u,step_1
		run -0 llvm-dwarfdump --verify after
	done
}

@test "dwz compresses the result, and the lines stay" {
	need dwz
	for compiler in 'gcc -gdwarf-5' 'clang -gdwarf-4'; do
		# shellcheck disable=SC2086
		program $compiler
		shuffle 1
		dwz after
		every_stack_is_kept
	done
}

@test "the readers notice DWARF that is stale" {
	program gcc -g
	shuffle 1 stale
	run -1 ask_libdw
	for question in unit arange line scopes variables frame returns entries labels; do
		says "$question: differs"
	done
	run -1 "$ROOT/tests/debug/compare-lines" before after
}

@test "addr2line and gdb name the same functions and lines, in cold parts too" {
	need gdb
	program gcc -g
	shuffle 1
	"$TOOLS/moved_instructions" before after >pairs
	cut -d' ' -f1 pairs | addr2line -fie before >before.txt
	cut -d' ' -f2 pairs | addr2line -fie after >after.txt
	cmp before.txt after.txt
	grep -q " $(address after reserved_text) " pairs
	column=0
	for file in before after; do
		column=$((column + 1))
		cut -d' ' -f$column pairs | sed 's/^/info scope */' >commands
		gdb -nx -batch -x commands $file | grep -o '^Symbol [a-z]*' >$file.txt
	done
	cmp before.txt after.txt
	grep -q 'Symbol excess' after.txt
}

@test "a line gains no place for a breakpoint, and rows keep their views" {
	program gcc -g
	shuffle 1
	"$TOOLS/moved_instructions" before after >pairs
	# Each statement's old address, line and view.
	column=0
	for file in before after; do
		column=$((column + 1))
		readelf -W --debug-dump=decodedline $file | awk -v column=$column '
			NR == FNR { if ($3 || column == 2) old[$column ""] = $1; next }
			$NF == "x" && $2 != "-" && $3 in old { print old[$3], $2, (NF == 5 ? $4 : 0) }' pairs - |
			sort >$file.txt
	done
	cmp before.txt after.txt
	grep -q ' 2$' after.txt
}

@test "compressed sections stay compressed" {
	program clang -gdwarf-5
	stays_compressed
}

@test "what cannot be updated is named" {
	program gcc -g -gsplit-dwarf
	run -0 shuffle 1
	says 'debug.split: split DWARF'
	run -0 ask_libdw
	answered line frame
	rm after

	program gcc -g -gdwarf64
	run -1 shuffle 1
	says 'before: .debug_info+0x0: 64-bit DWARF is not supported'
	[ ! -e after ]

	program clang -g
	objcopy --add-section .gdb_index=before.s before
	run -0 shuffle 1
	says 'debug.index: .gdb_index is not updated'
	objcopy --compress-debug-sections=zlib-gnu before
	run -1 shuffle 1
	says '.zdebug sections is not supported'
	objcopy --compress-debug-sections=zlib-gabi before
	run -0 shuffle 1
}

@test "optimize updates DWARF, drops its relocations, and keeps the build-id through strip" {
	need llvm-bolt-22 llvm-symbolizer
	fixture before -gdwarf-5
	run -0 kprof optimize before --profile before.fdata -o after
	[[ $output != *DWARF* ]]
	run -0 ask_libdw
	answered unit arange line
	every_stack_is_kept
	[ "$(section_size before .rela.debug_line)" != 000000 ]
	same 000000 "$(section_size after .rela.debug_line)"

	id=$(kprof optimize before --profile before.fdata -o again --json | jq -r .build_id)
	cmp after again
	same 40 ${#id}
	objcopy --only-keep-debug after after.debug
	strip -o after.stripped after
	for file in after after.debug after.stripped; do
		readelf -n $file | grep -q "Build ID: $id"
	done
}

@test "functions that moved before the link, and their cold parts, have their lines" {
	need llvm-bolt-22 llvm-symbolizer
	ordered before -gdwarf-5
	mv before.ordered after
	run -0 ask_libdw
	grep -q " $(address after no_capacity.cold.0) " pairs
	every_stack_is_kept
}

@test "optimize refuses damaged DWARF, and its remedy works" {
	need llvm-bolt-22
	fixture before -gdwarf-5
	objcopy --dump-section .debug_line=lines before
	printf '\x09' | dd of=lines bs=1 seek=4 conv=notrunc status=none
	objcopy --update-section .debug_line=lines before
	run -1 kprof optimize before --profile before.fdata -o after
	says 'before: .debug_line+0x0: damaged or unsupported line table'
	says 'objcopy --strip-debug --keep-file-symbols'
	[ ! -e after ]
	objcopy --strip-debug --keep-file-symbols before
	run -0 kprof optimize before --profile before.fdata -o after
}
