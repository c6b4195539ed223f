#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# The patch series, and its steps around a link of the fixture kernel.
# tests/packages/ has the same in real trees.

load ../support/common
load ../support/demo
load ../support/kernel
load ../support/patched
load ../support/tree

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	fixture linked -DOBJECT
}

# A build directory, which becomes the current one, and a source tree beside it.
small_tree() {
	mkdir -p src/scripts build/include/config build/arch/x86/boot
	ln -s "$ROOT/kbuild" src/scripts/kprof
	cp "$BATS_FILE_TMPDIR/linked.fdata" src/kernel.fdata
	cd build || return
	printf 'CONFIG_KPROF_%s\n' BOLT=y ORDER=y PROFILE=kernel.fdata MIN_FIT=90 BOLT_FLAGS= \
		>include/config/auto.conf
	cp "$BATS_FILE_TMPDIR/linked.o" vmlinux.o
	cat >link-vmlinux.sh <<-EOF
		#!/bin/sh
		\$1 -z noexecstack --no-warn-rwx-segments -e _text -T '$ROOT/tests/fixtures/kernel/vmlinux.lds' \$2 -o vmlinux &&
			'$BUILD/tests/differential/finish' sort vmlinux vmlinux
	EOF
	chmod +x link-vmlinux.sh
}

# step [VARIABLE=VALUE...] -- STEP [ARGUMENT...]: runs it as kbuild would.
step() {
	local variables=()
	while [ "$1" != -- ]; do
		variables+=("$1")
		shift
	done
	env -i PATH="$PATH" srctree=../src KPROF="$KPROF" CC=gcc "${variables[@]}" \
		sh "$ROOT/kbuild/step.sh" "${@:2}"
}

# link [VARIABLE=VALUE...]
link() {
	step "$@" -- link ./link-vmlinux.sh ld vmlinux.o
}

note() {
	kprof check vmlinux --json | jq -r ".note.$1"
}

@test "the series has the current Kconfig.prof and kbuild/, all of it" {
	cp -r "$ROOT/patches/common" .
	rm common/0001-*
	"$ROOT/patches/generate" common
	diff -r common "$ROOT/patches/common" || same 'patches in step' 'run `make patches`'
	for file in "$ROOT"/kbuild/*; do
		[[ $file == */kernel-bolt* ]] || grep -q "^+++ b/.*/${file##*/}$" common/0001-*
	done
}

@test "every supported line has three patches, and the first two are the common ones" {
	for line in 5.10 5.15 6.1 6.6 6.8 6.12 6.{16..19} 7.{0..3} rhel{9,10}; do
		series=("$ROOT/patches/$line"/*.patch)
		same 3 ${#series[@]}
		cat "$ROOT"/patches/common/*.patch | cmp - <(cat "${series[@]:0:2}")
	done
}

@test "the series for 6.12 applies with git am and with patch" {
	need git
	need_demo src/Makefile
	applies_both_ways "$DEMO/src"
}

@test "the link ends with an optimised kernel, by a profile in the source tree" {
	small_tree
	run -0 link
	says 'vmlinux.o, by ../src/kernel.fdata'
	same true "$(note optimized)"
	cmp "$BATS_FILE_TMPDIR/linked.o" vmlinux.o
	kprof verify vmlinux.o .tmp_kprof/vmlinux.o
}

@test "KPROF_PROFILE overrides the option, whatever is in its name" {
	small_tree
	grep -v 'helper/1' ../src/kernel.fdata >"it's \$my profile"
	link KPROF_PROFILE="it's \$my profile"
	same "$(sha256sum <"it's \$my profile" | cut -c 1-64)" "$(note profile_sha256)"
}

@test "a missing tool or profile is named before anything is compiled" {
	small_tree
	run -0 step -- check
	same '' "$output"
	: >empty
	while read -r variable message; do
		run -2 step "$variable" -- check
		says "$message"
		says 'KPROF_SKIP=1'
	done <<-'EOF'
		KPROF=absent absent: no such program
		KPROF=./empty ./empty: no such program
		LLVM_BOLT=absent absent: no such program
		KPROF_PROFILE=absent absent: the profile is missing
		KPROF_PROFILE=include include: the profile is missing
		KPROF_PROFILE=empty empty: the profile is empty
		KPROF_SKIP=yes neither 0 nor 1
	EOF
}

@test "a profile that does not match leaves no kernel, not even the last one" {
	small_tree
	touch .vmlinux.cmd System.map arch/x86/boot/bzImage
	echo '1 no_such_function 0 1 no_such_function 4 0 100' >kernel.fdata
	run -1 link
	says 'kprof: error: '
	says 'no kernel was built'
	same '' "$(find . -name vmlinux -o -name .vmlinux.cmd -o -name System.map -o -name bzImage)"
}

@test "a link that lacks its profile leaves the last kernel alone" {
	small_tree
	link
	run -2 link KPROF_PROFILE=absent
	same true "$(note optimized)"
}

@test "a quiet build shows all of kprof's warnings, and not its progress" {
	small_tree
	printf '#!/bin/sh\nprintf "kprof: %%s\\n" "ordering 1" "warning [debug.split] x" "    remedy: y" >&2\n"%s" "$@" 2>/dev/null\n' \
		"$KPROF" >spy
	chmod +x spy
	run -0 link KPROF=./spy quiet=silent_
	same $'kprof: warning [debug.split] x\nkprof:     remedy: y' "$output"
	run -0 link quiet=silent_
	[[ $output != *ordering* ]]
}

@test "recording leaves no unoptimised image to install, even when it fails" {
	small_tree
	echo unoptimised | tee vmlinux >arch/x86/boot/bzImage
	run ! step -- profile
	[[ ! -e arch/x86/boot/bzImage && -s .tmp_kprof/baseline.bzImage ]]
}

@test "KPROF_RECORD_FLAGS takes quotes, and its paths start where kernel-bolt was run" {
	small_tree
	touch vmlinux arch/x86/boot/bzImage
	printf '#!/bin/sh\nprintf "[%%s]" "$PWD" "$@"; exit 1\n' >spy
	chmod +x spy
	run ! step KPROF=./spy KPROF_RECORD_DIR=/ KPROF_RECORD_FLAGS="--append 'a b' -- * ; \`c\`" -- profile
	says "[/][record][--vm][$PWD/.tmp_kprof/baseline.bzImage]"
	says "[--profile][$PWD/kernel.fdata]"
	says '[--append][a b][--][*][;][`c`]'
	run -2 step KPROF_RECORD_FLAGS='"a' -- check-recording
	says 'KPROF_RECORD_FLAGS: a quote is not closed'
}

@test "links of the same objects get the same BTF, and other objects get their own" {
	small_tree
	miniature_tree .
	sed -i s/MIN_FIT=90/MIN_FIT=50/ include/config/auto.conf
	link_with_btf() {
		step OBJCOPY=objcopy PAHOLE=scripts/pahole PAHOLE_FLAGS=-j2 RESOLVE_BTFIDS=true \
			KBUILD_LDS=vmlinux.lds "$@" -- link \
			scripts/link-vmlinux.sh ld '' '--emit-relocs --build-id=sha1'
	}
	link_with_btf KPROF_SKIP=1
	recorded=$(btf vmlinux)
	link_with_btf PAHOLE_FLAGS=-j8
	same true "$(note optimized)"
	same "$recorded" "$(btf vmlinux)"

	link_with_btf KPROF_SKIP=1 PAHOLE_FLAGS=--btf_gen_floats
	other_flags=$(btf vmlinux)
	[ "$other_flags" != "$recorded" ]
	objcopy --add-symbol another=1 vmlinux.o
	link_with_btf KPROF_SKIP=1 PAHOLE_FLAGS=--btf_gen_floats
	[ "$(btf vmlinux)" != "$other_flags" ]
}

@test "a local package build waives the dependency on kprof, and a source package does not" {
	small_tree
	printf 'include %s\n%%-pkg:\n\t@$(MAKE) -f package.mk\n' "$ROOT/kbuild/Makefile.kprof" >Makefile
	printf 'all:\n\t@echo $$KPROF_UNPACKAGED $$DEB_BUILD_PROFILES\n' >package.mk
	package() {
		env -i PATH="$PATH" make -s CONFIG_KPROF_BOLT=y KPROF_SKIP=1 "$@"
	}
	same '1 pkg.kprof.unpackaged' "$(package bindeb-pkg)"
	same '1 a b pkg.kprof.unpackaged' "$(package bindeb-pkg DEB_BUILD_PROFILES='a b')"
	same '' "$(package srcrpm-pkg)"
}

@test "KPROF_SKIP=1 needs no tool and no profile, and says what it does" {
	small_tree
	run -0 link KPROF_SKIP=1 KPROF=absent KPROF_PROFILE=absent quiet=silent_
	says 'NOT optimised'
	same null "$(note optimized)"
}

@test "the minimum match rate and the flags reach kprof" {
	small_tree
	sed -i 's/MIN_FIT=90/MIN_FIT=55/; s/FLAGS=/&-v=1  --x=*/' include/config/auto.conf
	printf '#!/bin/sh\nprintf "[%%s]" "$@"; exit 1\n' >spy
	chmod +x spy
	run -1 link KPROF=./spy LLVM_BOLT=./spy
	says '[--min-fit][55]'
	says '[--llvm-bolt][./spy][--bolt-flag=-v=1][--bolt-flag=--x=*]'
}

@test "the digest follows the inputs' contents, not their names or dates" {
	small_tree
	step -- digest >digests
	cp ../src/kernel.fdata copy
	same "$(cat digests)" "$(step KPROF_PROFILE=copy -- digest)"
	echo '{}' >copy.meta
	sed 1d copy >shorter
	for variable in KPROF_PROFILE=copy KPROF_PROFILE=shorter KPROF_SKIP=1 KPROF=true LLVM_BOLT=x; do
		step "$variable" -- digest
	done >>digests
	sed -i /KPROF_ORDER/d include/config/auto.conf
	step -- digest >>digests
	same 7 "$(sort -u digests | wc -l)"
}

@test "the digest follows the release of llvm-bolt, chosen or found" {
	small_tree
	mkdir bin
	for version in 23.1.0 23.1.1; do
		printf '#!/bin/sh\necho "LLVM version %s"\n' $version >bin/llvm-bolt-23
		chmod +x bin/llvm-bolt-23
		step LLVM_BOLT=bin/llvm-bolt-23 -- digest
		step PATH="$PWD/bin:$PATH" -- digest
	done >digests
	same 4 "$(sort -u digests | wc -l)"
}

@test "without KPROF_ORDER, every function keeps its address" {
	small_tree
	link
	[ "$(address vmlinux plain)" != "$(address "$BATS_FILE_TMPDIR/linked" plain)" ]
	sed -i /KPROF_ORDER/d include/config/auto.conf
	link
	same true "$(note optimized)"
	same "$(address "$BATS_FILE_TMPDIR/linked" plain)" "$(address vmlinux plain)"
}

@test "the linker gets the optimised object for vmlinux.a too, and the link map keeps the usual name" {
	small_tree
	link
	sh .tmp_kprof/ld.sh ld -e _text -T "$ROOT/tests/fixtures/kernel/vmlinux.lds" -Map=map vmlinux.a -o out
	grep -q '^ .text .* vmlinux.o$' map
	readelf -SW out | grep -qF .debug.kprof.map
	same 'vmlinux.old -c' "$(sh .tmp_kprof/ld.sh echo vmlinux.old -c)"
}

@test "a link that does not read the optimised object stops the build" {
	small_tree
	run -2 step -- link ./link-vmlinux.sh ld ./vmlinux.o
	says 'was not linked from .tmp_kprof/vmlinux.o'
	[ ! -e vmlinux ]
}

@test "KPROF_MIN_FIT overrides the option, and an aged profile warns before it stops the build" {
	small_tree
	sed -i /MIN_FIT/d include/config/auto.conf
	total=$(awk '{ sum += $NF } END { print sum }' ../src/kernel.fdata)
	aged() {
		cat ../src/kernel.fdata - <<<"1 gone 0 1 gone 4 0 $1" >kernel.fdata
	}
	aged $((total / 4))
	run -0 link quiet=silent_
	says 'warning: only '
	same true "$(note optimized)"
	run -1 link KPROF_MIN_FIT=90
	aged $((total * 4))
	run -1 link
	link KPROF_MIN_FIT=5
	run -2 link KPROF_MIN_FIT=50%
	says 'not a whole number from 0 to 100'
}

@test "before Linux 6.1 the link makes vmlinux.o itself, and options have quotes" {
	small_tree
	mv vmlinux.o built-in.o
	mv ../src/kernel.fdata '../src/a "b".fdata'
	sed -i 's/PROFILE=.*/PROFILE="a \\"b\\".fdata"/; s/FLAGS=/&""/' include/config/auto.conf
	sed -i '1a echo 1 >.version; $1 -r $2 -o vmlinux.o' link-vmlinux.sh
	step KBUILD_VMLINUX_OBJS=built-in.o -- link ./link-vmlinux.sh ld built-in.o
	same true "$(note optimized)"
	kprof verify vmlinux.o .tmp_kprof/vmlinux.o
}

@test "new inputs make the next make link again, and the same inputs do not" {
	small_tree
	link
	touch .vmlinux.cmd
	step -- refresh
	[[ -e .vmlinux.cmd && -e .tmp_kprof/inputs ]]
	step KPROF_MIN_FIT=10 -- refresh
	[[ ! -e .vmlinux.cmd && ! -e .tmp_kprof/inputs ]]
}
