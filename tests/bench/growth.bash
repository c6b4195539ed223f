# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154,SC2016
# The `growth` case of `make bench`: what ten times the input costs. Each function grow_* takes the
# name of the measurement and a size.

# kernel_with OUT < ASSEMBLY: the miniature kernel of the tests, with more functions.
kernel_with() {
	cc -c -x assembler-with-cpp -include "$root/tests/fixtures/kernel/macros.inc" - -o extra.o
	EXTRA_OBJECT=extra.o "$root/tests/fixtures/kernel/build" "$@"
}

grow_branches() {
	printf '%s\n' 'FUNCTION huge' ".rept $2" 'test %edi, %edi; jne 1f; inc %eax; 1:' .endr RETURN 'END huge' |
		kernel_with grown
	measure "$1" 3 "$kprof" optimize grown --profile grown.fdata -o ours
}

# A JIT compiler maps pages on both sides of a library.
grow_mappings() {
	awk -v count="$2" 'BEGIN {
		print "pid 1\nmmap /opt/libc.so 0x7f0000000000 0x100000 0"
		for (i = 0; i < count; i++) {
			page = sprintf("0x7%s%07x", i % 2 ? "f1" : "e0", i)
			print "mmap //anon", page "000 0x1000 0"
			print "sample 1 0x7f0000000010/0x7f0000000020", page "001/" page "009"
		}
	}' | "$build/tests/tools/make-recording" input
	measure "$1" 3 "$kprof" report -p input
}

grow_modules() {
	awk -v count="$2" 'BEGIN {
		print "kernel _text 0xffffffff81000000"
		print "ffffffff81000000 T _text" >"kallsyms"
		for (i = 0; i < count; i++) {
			start = sprintf("ffffffff%04x", 49152 + i)
			print "module [m" i "] 0x" start "0000 0x10000\nsample 1 0x" start "0001/0x" start "0009"
			for (j = 0; j < 100; j++)
				printf "%s%04x t f%d_%d\t[m%d]\n", start, 64 * j, i, j, i >"kallsyms"
		}
	}' | "$build/tests/tools/make-recording" input
	measure "$1" 3 "$kprof" report -p input --kallsyms kallsyms
}

grow_callees() {
	awk -v count="$2" 'BEGIN {
		for (i = 0; i < count; i++) {
			printf ".globl f%d; .type f%d, @function; f%d:\n", i, i, i
			for (k = 1; k <= 2 && 2 * i + k < count; k++) {
				printf "call f%d\n", 2 * i + k
				printf "1 f%d %x 1 f%d 0 0 %d\n", i, 5 * k - 5, 2 * i + k, 1 + i % 997 >"tree.fdata"
			}
			printf "ret; .size f%d, . - f%d\n", i, i
		}
	}' | cc -nostdlib -static -Wl,-e,0 -x assembler - -o tree
	measure "$1" 3 "$kprof" callgraph tree f0 --profile tree.fdata --top 0 --depth 20
}

# Names as Go writes them.
grow_names() {
	seq "$2" | awk '{ printf "FUNCTION main.f%d\ntest %%edi, %%edi; jne 1f; add $%d, %%eax; 1: RETURN\nEND main.f%d\n", $1, $1, $1 }' >names.S
	kernel_with old <names.S
	kernel_with new -DEDITED <names.S
	nm old | awk '$3 ~ /^main\./ { print "S", $1, 5 }' >samples
	quietly "$kprof" convert old --pa -p samples -o names.fdata
	measure "$1" 3 "$kprof" retarget new --profile names.fdata -o ours
}

case_growth() {
	local pair kind size
	printf '\nTen times the input\n'
	for pair in branches:1000 mappings:20000 modules:500 callees:5000 names:1000; do
		kind=${pair%:*} size=${pair#*:}
		"grow_$kind" "$size $kind" "$size"
		"grow_$kind" "${size}0 $kind" "${size}0"
		ratio "${size}0 $kind" "$size $kind"
	done
}
