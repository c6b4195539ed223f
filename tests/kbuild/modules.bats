#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# The build's step for modules, on fixture modules. tests/packages/modules.bats has it in real trees.

load ../support/common

# profile MODULE FUNCTION OUT: one in which that function skips its cold block.
profile() {
	local size
	size=$(nm -S "$1" | awk -v name="$2" '$4 == name { print $2 }')
	printf 'no_lbr\n1 %s 0 1000\n1 %s %x 1000\n' "$2" "$2" $((0x$size - 5)) >without-meta
	kprof retarget "$1" --profile without-meta -o "$3"
}

# A build directory with fs/a.ko, which has a profile, and fs/b.ko, which has none.
setup() {
	need llvm-bolt-22
	cd "$BATS_TEST_TMPDIR" || return
	mkdir -p fs include/config
	printf 'CONFIG_KPROF_%s\n' BOLT=y MODULES=y PROFILE=kernel.fdata MIN_FIT=90 >include/config/auto.conf
	printf 'fs/%s.o\n' a b >modules.order
	printf 'all: fs/a.ko fs/b.ko\n%%.ko: %%.o\n\tld -r --build-id $< -o $@\n' >Makefile
	fixtures=$ROOT/tests/fixtures/kernel
	gcc -c "$fixtures/module.S" -o fs/a.o
	sed 's/name=miniature/name=b/; s/\bplain\b/other/' "$fixtures/module.S" |
		gcc -c -I "$fixtures" -x assembler-with-cpp - -o fs/b.o
	make -s
	cp fs/a.ko linked.ko
	profile fs/a.ko plain kernel.fdata
}

# step [VARIABLE=VALUE...]
step() {
	env -i PATH="$PATH" srctree=. KPROF="$KPROF" "$@" sh "$ROOT/kbuild/step.sh" modules make -s
}

changed() {
	find fs -name '*.ko' -newer before | sort | xargs
}

@test "a profiled module is optimised once, and the others are not touched" {
	touch before
	run -0 step
	says 'KPROF [M] fs/a.ko'
	same fs/a.ko "$(changed)"
	run -1 cmp -s linked.ko fs/a.ko
	kprof verify linked.ko fs/a.ko
	nm fs/a.ko | grep -F .cold.
	same 'fs/a.ko fs/b.ko linked.ko' "$(find . -name '*.ko' -printf '%P\n' | sort | xargs)"
	touch before
	run -0 step
	same '' "$output$(changed)"
}

@test "with live patching, functions move whole" {
	step
	echo CONFIG_LIVEPATCH=y >>include/config/auto.conf
	step
	run -1 cmp -s linked.ko fs/a.ko
	[[ $(nm fs/a.ko) != *.cold.* ]]
}

@test "a module that was linked again, or changed in place as by pahole, is optimised anew" {
	step
	cp fs/a.ko expected
	cp linked.ko fs/a.ko
	step
	cmp expected fs/a.ko
	objcopy --add-section .BTF=Makefile fs/a.ko
	step
	cmp expected fs/a.ko
	rm fs/a.ko
	step
	cmp expected fs/a.ko
	rm -r .tmp_kprof
	step
	cmp expected fs/a.ko
}

@test "a module that has lost its profile is restored, and so is every one with KPROF_SKIP=1" {
	step
	profile fs/b.ko other other.fdata
	step KPROF_PROFILE=other.fdata
	cmp linked.ko fs/a.ko
	nm fs/b.ko | grep -F .cold.
	step KPROF_SKIP=1 KPROF=absent
	[[ $(nm fs/b.ko) != *.cold.* ]]
}

@test "a module that kprof refuses stays as it is, with a warning, and any other failure stops the build" {
	printf '#!/bin/sh\n[ "$1" = optimize ] || exec "%s" "$@"\necho why >&2; exit "$STATUS"\n' "$KPROF" >spy
	chmod +x spy
	run -2 step KPROF=./spy STATUS=2
	says why
	run -0 step KPROF=./spy STATUS=1 quiet=silent_
	same $'why\nkprof: warning: fs/a.ko is NOT optimised' "$output"
	cmp linked.ko fs/a.ko
}
