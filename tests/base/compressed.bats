#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Inputs that are compressed: lib/base/decompress.c, through the commands that read them.

load ../support/common
load ../support/recorded

COMPRESSORS=(gzip xz zstd bzip2 lz4)

setup() {
	need "${COMPRESSORS[@]}"
	cd "$BATS_TEST_TMPDIR" || return
	record perf.data '' "$LOOP"
	kprof convert "$VMLINUX" -p perf.data -o p.fdata
}

@test "a kernel, a recording, kallsyms and a profile are read whatever their names, with no program run" {
	make_recording hidden.data 'kernel _text 0' "$LOOP"
	write_kallsyms kallsyms
	for tool in "${COMPRESSORS[@]}"; do
		"$tool" <"$VMLINUX" >kernel
		"$tool" <hidden.data >recording
		"$tool" <kallsyms >symbols
		"$tool" <p.fdata >profile
		PATH='' kprof convert kernel -p recording --kallsyms symbols -o out
		cmp p.fdata out
		cmp p.fdata.meta out.meta
		PATH='' kprof merge profile | cmp - p.fdata
		kprof merge - < <(cat profile) | cmp - p.fdata
		"$tool" </dev/null >empty
		run -1 kprof merge empty
		says 'no input holds a record'
	done
	cp p.fdata plain.gz
	kprof merge plain.gz | cmp - p.fdata
}

@test "a compressed profile keeps its meta file, which may be compressed too" {
	mkdir fleet
	for host in 1 2 3; do
		cp p.fdata fleet/$host
		cp p.fdata.meta fleet/$host.meta
	done
	kprof merge -o expected fleet
	gzip fleet/1
	xz fleet/2 fleet/2.meta
	zstd -q --rm fleet/3
	mv fleet/3.meta fleet/3.zst.meta
	kprof merge -o sum fleet
	cmp expected.meta sum.meta
	kprof merge -o sum fleet/1.gz fleet/2.xz fleet/3.zst
	cmp expected.meta sum.meta
	kprof merge -o sum fleet/*
	cmp expected.meta sum.meta
	run -2 kprof merge fleet/1.gz fleet/2.meta.xz
	says 'fleet/2.meta.xz: is a meta file, and its profile is not an input'
	run -2 kprof merge -o fleet/1 fleet/1.gz
	says 'would replace the input'
	head -n 1 p.fdata | gzip >fleet/1.gz
	run -2 kprof merge fleet/1.gz
	says 'does not match its meta file fleet/1.meta'
	cp p.fdata fleet/3
	run -2 kprof merge fleet
	says 'fleet/3.zst: seems to be a compressed copy of fleet/3'
}

@test "a stream that is cut short or damaged is refused" {
	for tool in "${COMPRESSORS[@]}"; do
		"$tool" <"$VMLINUX" >whole
		size=$(stat -c %s whole)
		for kept in $((size / 2)) $((size - 1)); do
			head -c $kept whole >kernel
			run -2 kprof convert kernel -p perf.data -o out
			says 'kernel: its compressed data is damaged or cut short'
		done
		cp whole kernel
		poke kernel $((size / 2)) 0123456789abcdef
		run -2 kprof convert kernel -p perf.data -o out
		says 'damaged'
	done
	[ ! -e out ]
}

@test "gzip's checksum catches damage that still decompresses" {
	# gzip stores data that it cannot shrink as it is, so a changed byte there breaks nothing else.
	head -c 100000 /dev/urandom | cat "$VMLINUX" - | gzip >kernel
	kprof convert kernel -p perf.data -o out
	poke kernel $(($(stat -c %s kernel) - 40000)) 0123456789abcdef
	run -2 kprof convert kernel -p perf.data -o out
	says 'its gzip checksum does not match'
}

@test "a decompression bomb is refused long before its end" {
	head -c 16M /dev/zero | zstd >part
	for _ in {1..1000}; do echo part; done | xargs cat >bomb
	run -2 kprof merge bomb
	says 'bomb: its zstd data expands more than the limit of 128 times'
	gzip <p.fdata | xz >nested
	run -2 kprof merge nested
	says 'is compressed more than once'
}

@test "a compressed kernel optimises to the same bytes" {
	need llvm-bolt-22
	"$ROOT/tests/fixtures/kernel/build" kernel
	kprof optimize kernel --profile kernel.fdata -o expected
	xz kernel
	gzip kernel.fdata
	kprof optimize kernel.xz --profile kernel.fdata.gz -o optimized
	cmp expected optimized
	zstd -q optimized
	kprof verify kernel.xz optimized.zst
}

@test "source lines come from a compressed file, and zstd in DWARF is read or named" {
	gcc -g -O2 -shared -fPIC "$FIXTURE/program.c" -o program
	function=$(nm program | awk '$2 == "T" && $3 !~ /^_/ { print $3; exit }')
	printf 'no_lbr\n1 %s 0 1\n' "$function" >profile
	gzip -k program
	run -0 kprof annotate program.gz "$function" --profile profile
	says 'program.c:'
	objcopy --compress-debug-sections=zstd program
	run -0 kprof annotate program "$function" --profile profile
	says 'program.c:' || says 'its DWARF is compressed with zstd'
}
