#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# The DWARF of a relocatable file whose functions have moved to a new section, as it is and after
# a further link.

load ../support/common
load readers

# object COMPILER [FLAG...]: builds `before`.
object() {
	need "$1" llvm-symbolizer ld.lld
	"$ROOT/tests/fixtures/debug/build-object" before "$@"
}

# link LINKER: links `before` and `after` into files of those names in the directory LINKER. Another
# object with DWARF comes first, so that every section offset changes. The new section is put where
# it shifts no other, since the code map must be right for both files.
link() {
	local file
	mkdir "$1"
	"$ROOT/tests/fixtures/debug/build-object" "$1/first" "${compiler[@]}"
	objcopy --prefix-symbols=first_ "$1/first"
	cat >"$1/script" <<-'END'
		SECTIONS {
			.moved 0xffffffff81000000 : { *(.text.hot.kprof) }
			.text 0xffffffff81100000 : { *(.text .text.*) }
			.data 0xffffffff81200000 : { *(.data .bss) }
		}
	END
	for file in before after; do
		"$1" -e start -T "$1/script" "$1/first" $file -o "$1/$file"
	done
}

all_is_kept() {
	run -0 ask_libdw
	answered unit line scopes variables frame returns entries strings expressions
}

follows() {
	local compiler=("$@") seed linker
	object "$@"
	for seed in 3 2 1; do
		shuffle $seed
		all_is_kept
	done
	run -0 readelf --debug-dump=info,abbrev,line,frames,aranges after
	[[ $output != *Warning* ]]
	for linker in ld.bfd ld.lld; do
		link $linker
		(
			cd $linker || exit
			all_is_kept
			every_stack_is_kept
		)
	done
}

@test "GCC's DWARF 5 follows functions to a new section, and through a link" {
	follows gcc -gdwarf-5
}

@test "GCC's DWARF 4 follows functions to a new section, with macros in section groups" {
	follows gcc -gdwarf-4 -g3
	cd ld.bfd
	for file in before after; do
		readelf --debug-dump=macro $file | grep -o 'filename: .*' >$file.macros
	done
	cmp before.macros after.macros
}

@test "Clang's DWARF 5 follows functions to a new section, and through a link" {
	follows clang -gdwarf-5
	run -0 llvm-dwarfdump --verify ld.lld/after
}

@test "Clang's DWARF 4 follows functions to a new section, and through a link" {
	follows clang -gdwarf-4
	run -0 llvm-dwarfdump --verify ld.lld/after
}

@test "DWARF follows functions that each had a section of their own" {
	follows clang -gdwarf-5 -ffunction-sections -fuse-ld=lld
}

@test "the readers notice stale DWARF in a relocatable file" {
	object gcc -g
	shuffle 1 stale
	run -1 ask_libdw
	for question in unit arange line scopes variables frame returns entries expressions; do
		says "$question: differs"
	done
}

@test "compressed sections of a relocatable file stay compressed, and keep their relocations" {
	object gcc -gdwarf-5
	stays_compressed
}

@test "gdb and addr2line find a function at its new place, with its line" {
	need gdb
	for compiler in 'gcc -gdwarf-4' 'clang -gdwarf-5'; do
		# shellcheck disable=SC2086
		object $compiler
		shuffle 1
		objdump -t after | grep -q 'F .text.hot.kprof'
		for file in before after; do
			objdump -t $file | awk '$3 == "F" && $NF !~ /cold/ { print $NF, $4, $1 }' | sort |
				while read -r name section offset; do
					addr2line -fie $file -j "$section" "$offset"
					echo "info line *$name" >>$file.gdb
				done >$file.txt
			gdb -nx -batch -x $file.gdb $file | grep -o '^Line [^ ]* of [^ ]*' >>$file.txt
		done
		cmp before.txt after.txt
		grep -q '^Line .*queue.c' after.txt
	done
}

@test "pahole makes the same BTF" {
	need pahole
	for compiler in gcc clang; do
		object $compiler -gdwarf-5
		shuffle 1
		pahole --btf_encode_detached=before.btf before
		pahole --btf_encode_detached=after.btf after
		cmp before.btf after.btf
		grep -q heavier after.btf
	done
}

@test "type units in section groups are refused" {
	object gcc -gdwarf-5 -fdebug-types-section
	run -1 shuffle 1
	says 'before: .debug_info+0x0: the section is in several parts'
	[ ! -e after ]
}
