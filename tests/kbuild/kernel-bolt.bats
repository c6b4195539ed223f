#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `make kernel-bolt-profile` and `make kernel-bolt`.

load ../support/common
load ../support/demo
load ../support/kernel
load ../support/tree

top_make() {
	env -i PATH="$PATH" make -s -C "$ROOT" KPROF="$KPROF" KPROF_PROFILE="$PWD/profile" "$@"
}

# A tree that looks configured. Its make shows what it was given, and fails.
stub_tree() {
	mkdir -p tree/scripts
	printf '%s\n' CONFIG_X86_64=y CONFIG_X86_NEED_RELOCS=y >tree/.config
	echo 'cmd_link_vmlinux =' >tree/scripts/Makefile.vmlinux
	printf 'vmlinux:\n\t@echo "[$(CC)] [$(O)] [$(EXTRA_CFLAGS)] [$(filter -j%%,$(MAKEFLAGS))]"; false\n' \
		>tree/Makefile
	echo '1 a 0 1 a 4 0 1' >profile
}

# A miniature tree that the user has built, with the kernel and the module set aside as installed.
built_tree() {
	miniature_tree tree
	env -i PATH="$PATH" make -s -C tree
	cp tree/vmlinux installed.vmlinux
	cp tree/module.ko installed.ko
	fixture fixture
	mv fixture.fdata profile
}

build_id() {
	readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# is_installed_kernel VMLINUX: in every loaded byte, which includes the banner and the build-id.
is_installed_kernel() {
	objcopy -O binary installed.vmlinux expected
	objcopy -O binary "$1" actual
	cmp expected actual
}

# Locks the demo's build tree for this test, and names it in $tree.
use_demo_tree() {
	need_demo optimized.bzImage
	exec 8>"$DEMO/demo.lock"
	flock 8
	tree=$(realpath "$DEMO/build")
}

# payload BZIMAGE: what the decompressor unpacks.
payload() {
	local sectors offset size
	sectors=$(od -An -tu1 -j $((0x1f1)) -N 1 "$1")
	read -r offset size < <(od -An -tu4 -j $((0x248)) -N 8 "$1")
	tail -c +$(((sectors + 1) * 512 + offset + 1)) "$1" | head -c "$size" | gzip -d
}

# holds BZIMAGE VMLINUX: the image is exactly that code, then the list of its relocations.
holds() {
	objcopy -R .comment -S "$2" expected
	"$DEMO/build/arch/x86/tools/relocs" "$2" >>expected
	payload "$1" | cmp - expected
}

@test "a missing KERNEL, profile or recording is named" {
	run -2 top_make kernel-bolt
	says 'KERNEL is not set'
	run -2 top_make kernel-bolt-profile KERNEL="$PWD/it's \$HOME, \`no\` tree"
	says "it's \$HOME, \`no\` tree: not a configured kernel tree"
	run -2 top_make kernel-bolt KERNEL="$PWD"
	says 'profile: the profile is missing or empty'
	says 'make kernel-bolt-profile'
	run -2 top_make kernel-bolt-profile KERNEL="$PWD" PERF_DATA=absent
	says 'absent: cannot read the recording'
}

@test "a tree that cannot be optimised is refused untouched" {
	stub_tree
	run -2 top_make kernel-bolt KERNEL="$PWD/tree" KPROF=absent
	says 'absent: no such program'
	rm tree/scripts/Makefile.vmlinux
	run -2 top_make kernel-bolt KERNEL="$PWD/tree"
	says 'does not link the way Linux 5.10 and later do'
	echo CONFIG_ARM64=y >tree/.config
	run -2 top_make kernel-bolt KERNEL="$PWD/tree"
	says 'not configured for x86-64'
	run -0 top_make -n kernel-bolt KERNEL="$PWD/tree"
	[ ! -e tree/.tmp_kprof ]
}

@test "the kernel's make gets the jobs and the kernel's variables, but not kprof's" {
	stub_tree
	run -2 top_make -j3 kernel-bolt KERNEL="$PWD/tree" CC='ccache gcc' O="$PWD/o" EXTRA_CFLAGS=-O0
	says '[ccache gcc] [] [] [-j3]'
	[[ $output != *jobserver* ]]
}

@test "a patched tree is left to its own rules" {
	stub_tree
	echo CONFIG_KPROF_BOLT=y >>tree/.config
	printf 'bzImage kernel-bolt-profile:\n\t@echo "[$@ $(KPROF_PROFILE)]"\n' >tree/Makefile
	run -0 top_make kernel-bolt-profile kernel-bolt KERNEL="$PWD/tree"
	says "[kernel-bolt-profile $PWD/profile]"
	says "[bzImage $PWD/profile]"
}

@test "a patched tree gets the same files, whatever their names and wherever its make runs" {
	stub_tree
	echo CONFIG_KPROF_BOLT=y >>tree/.config
	printf 'bzImage kernel-bolt-profile:\n\t@printenv %s\n' \
		'KPROF KPROF_PROFILE PERF_DATA LLVM_BOLT KPROF_RECORD_DIR' >tree/Makefile
	mkdir 'a $1'
	cp /bin/true 'a $1/kprof'
	touch 'a $1/perf.data'
	run -0 env -i PATH="$PATH" make -s -f "$ROOT/kbuild/kernel-bolt.mk" kernel-bolt-profile KERNEL=tree \
		KPROF='a $1/kprof' KPROF_PROFILE='a $1/p' PERF_DATA='a $1/perf.data' LLVM_BOLT='a $1/bolt'
	same "$(printf '%s\n' "$PWD/a \$1/"{kprof,p,perf.data,bolt} "$PWD")" "$output"
}

@test "a patched tree's modules are brought up to date with its kernel, if it has any" {
	stub_tree
	printf '%s\n' CONFIG_KPROF_BOLT=y CONFIG_MODULES=y >>tree/.config
	printf 'bzImage modules:\n\t@echo $@\n' >tree/Makefile
	same bzImage "$(top_make kernel-bolt KERNEL="$PWD/tree")"
	echo module.o >tree/modules.order
	same 'bzImage modules' "$(top_make kernel-bolt KERNEL="$PWD/tree" | xargs)"
}

@test "KPROF_RECORD_FLAGS takes quotes, and nothing in it runs on the host" {
	built_tree
	printf '#!/bin/sh\nprintf "[%%s]" "$@"; exit 1\n' >spy
	chmod +x spy
	run -2 top_make kernel-bolt-profile KERNEL="$PWD/tree" KPROF="$PWD/spy" \
		KPROF_RECORD_FLAGS="--append \"a b\" -- sh -c 'c \"d\"' * ; \`e\`"
	says '[--append][a b][--][sh][-c][c "d"][*][;][`e`]'
	run -2 top_make kernel-bolt-profile KERNEL="$PWD/tree" KPROF_RECORD_FLAGS='--append "a'
	says 'KPROF_RECORD_FLAGS: a quote is not closed'
}

@test "the user's own kernel is the baseline, and installed modules load in the optimised one" {
	built_tree
	cp tree/vmlinux.o own.o
	top_make kernel-bolt KERNEL="$PWD/tree"
	is_installed_kernel tree/.tmp_kprof/linked.vmlinux
	is_installed_kernel tree/.tmp_kprof/baseline.bzImage
	cmp own.o tree/vmlinux.o
	kprof verify tree/vmlinux.o tree/.tmp_kprof/vmlinux.o
	behaves_the_same installed.vmlinux tree/arch/x86/boot/bzImage
	nm tree/vmlinux | grep -F .cold.0
	[ "$(build_id tree/vmlinux)" != "$(build_id installed.vmlinux)" ]
	loads installed.ko tree/arch/x86/boot/bzImage
	loads tree/module.ko tree/arch/x86/boot/bzImage
}

@test "a kernel that has to be linked anew gets its modules anew, and the user is told" {
	built_tree
	touch tree/vmlinux.o
	run -0 top_make kernel-bolt KERNEL="$PWD/tree"
	says 'run `make modules_install` again'
	run -1 loads installed.ko tree/arch/x86/boot/bzImage
	loads tree/module.ko tree/arch/x86/boot/bzImage
}

@test "modules that were never built are not built" {
	built_tree
	rm tree/module.ko tree/modules.order
	top_make kernel-bolt KERNEL="$PWD/tree"
	[ ! -e tree/module.ko ]
}

@test "an optimised kernel whose original is gone is not taken for the baseline" {
	built_tree
	top_make kernel-bolt KERNEL="$PWD/tree"
	rm -r tree/.tmp_kprof
	run -0 top_make kernel-bolt KERNEL="$PWD/tree"
	says 'its original is gone'
	same null "$(kprof check tree/.tmp_kprof/linked.vmlinux --json | jq .note)"
	loads tree/module.ko tree/arch/x86/boot/bzImage
}

@test "a linked kernel that fails its check is not left in the tree" {
	built_tree
	ln -sf /bin/true tree/scripts/sorttable
	run -2 top_make kernel-bolt KERNEL="$PWD/tree"
	says 'the linked kernel fails `kprof check`'
	[[ ! -e tree/vmlinux && ! -e tree/arch/x86/boot/bzImage ]]
}

@test "User Mode Linux is built with ARCH=um, and is not recorded in QEMU" {
	stub_tree
	echo CONFIG_UML=y >>tree/.config
	printf 'vmlinux:\n\t@echo "[$(ARCH)]"; false\n' >tree/Makefile
	run -2 top_make kernel-bolt KERNEL="$PWD/tree"
	says '[um]'
	run -2 top_make kernel-bolt-profile KERNEL="$PWD/tree"
	says 'does not boot in QEMU'
}

@test "after an interrupted link, the next run still keeps the user's baseline and BTF" {
	built_tree
	touch tree/stop
	run -2 top_make kernel-bolt KERNEL="$PWD/tree"
	rm tree/stop
	top_make kernel-bolt KERNEL="$PWD/tree"
	is_installed_kernel tree/.tmp_kprof/linked.vmlinux
	loads installed.ko tree/arch/x86/boot/bzImage
}

@test "objects that changed after an interruption do not get the old BTF" {
	built_tree
	touch tree/stop
	run -2 top_make kernel-bolt KERNEL="$PWD/tree"
	rm tree/stop
	touch tree/vmlinux.o
	top_make kernel-bolt KERNEL="$PWD/tree"
	run -1 loads installed.ko tree/arch/x86/boot/bzImage
	loads tree/module.ko tree/arch/x86/boot/bzImage
}

@test "each of the demo's bzImages holds its vmlinux and that one's relocations" {
	need_demo optimized.bzImage
	holds "$DEMO/baseline.bzImage" "$DEMO/linked.vmlinux"
	holds "$DEMO/optimized.bzImage" "$DEMO/optimized.vmlinux"
	run -1 cmp -s <("$DEMO/build/arch/x86/tools/relocs" "$DEMO/linked.vmlinux") \
		<("$DEMO/build/arch/x86/tools/relocs" "$DEMO/optimized.vmlinux")
	run -1 grep -q KPROFMAP <(payload "$DEMO/optimized.bzImage")
	same '' "$(find "$DEMO/src/" -newer "$DEMO/build/.config")"
}

@test "an optimised tree takes the old recording and a new profile, and a plain make keeps that" {
	use_demo_tree
	top_make kernel-bolt-profile KERNEL="$tree" PERF_DATA="$DEMO/perf.data"
	kprof convert "$DEMO/linked.vmlinux" -p "$DEMO/perf.data" -o original
	cmp profile original

	cp "$tree/arch/x86/boot/bzImage" before
	echo 'no profile' >profile
	run -2 top_make -j2 kernel-bolt KERNEL="$tree"
	says 'nothing was optimised'
	cmp before "$tree/arch/x86/boot/bzImage"

	grep '^1 tcp_' "$DEMO/kernel.fdata" >profile
	rm profile.meta
	top_make -j2 kernel-bolt KERNEL="$tree" cmd_strip_relocs=
	env -i PATH="$PATH" make -s -j2 -C "$tree"
	holds "$tree/arch/x86/boot/bzImage" "$tree/vmlinux"
	same "$(sha256sum <profile | cut -c 1-64)" "$(kprof check "$tree/vmlinux" --json | jq -r .note.profile_sha256)"
	run -1 cmp -s "$tree/vmlinux" "$DEMO/linked.vmlinux"
	run -1 cmp -s "$tree/vmlinux" "$DEMO/optimized.vmlinux"
}

@test "KPROF_SKIP_FUNCS and KPROF_ONLY_FUNCS select functions, even none" {
	built_tree
	touch tree/plain_file # which a shell would expand the pattern to
	top_make kernel-bolt KERNEL="$PWD/tree" KPROF_ONLY_FUNCS='plain* no_capacity' KPROF_SKIP_FUNCS=no_capacity
	same plain "$(cat tree/.tmp_kprof/functions)"
	top_make kernel-bolt KERNEL="$PWD/tree" KPROF_SKIP_FUNCS='*'
	same null "$(kprof check tree/vmlinux --json | jq .note)"
}

# faulty_kprof FUNCTION: a kprof whose rewrite of that function has a flipped condition.
faulty_kprof() {
	cat >faulty <<-END
		#!/bin/bash
		"$KPROF" "\$@" || exit
		[ "\$1" = optimize ] && grep -qx $1 .tmp_kprof/functions || exit 0
		object=.tmp_kprof/vmlinux.o
		section=\$(readelf -SW \$object | sed 's/.*\] //' | awk '\$1 == ".text.hot.kprof" { print \$4 }')
				read -r at opcode _ < <(objdump -d \$object | sed -n '/<$1>:/,\$p' | grep -m 1 -P ':\t7. ' | tr -d :)
		printf "\\\\x\$(printf %x \$((0x\$opcode ^ 1)))" |
			dd of=\$object bs=1 conv=notrunc status=none seek=\$((0x\$section + 0x\$at))
END
	chmod +x faulty
}

@test "the bisection names the function whose rewrite has a fault, and leaves a kernel without it" {
	built_tree
	faulty_kprof plain
	"$BUILD/tests/tools/run_kernel" installed.vmlinux >expected
	test="cd '$PWD' && timeout 10 '$BUILD/tests/tools/run_kernel' \"\$KERNEL/vmlinux\" | cmp - expected"
	run -0 top_make kernel-bolt-bisect KERNEL="$PWD/tree" KPROF="$PWD/faulty" TEST="$test"
	says $'the rewrite of plain makes the test fail\n'
	says 'built with KPROF_SKIP_FUNCS=plain/0'
	KERNEL=tree sh -c "$test"
	[ "$(wc -l <tree/.tmp_kprof/functions)" -gt 20 ]
}

@test "the bisection says when the optimisation is not to blame, or the test cannot run" {
	built_tree
	run -2 top_make kernel-bolt-bisect KERNEL="$PWD/tree" TEST=false
	says 'the unoptimised kernel fails too'
	run -2 top_make kernel-bolt-bisect KERNEL="$PWD/tree" TEST=true
	says 'does not fail on the optimised kernel'
	run -2 top_make kernel-bolt-bisect KERNEL="$PWD/tree" TEST=./nowhere
	says 'the test cannot run'
	run -2 top_make kernel-bolt-bisect KERNEL="$PWD/tree"
	says 'TEST is not set'
}
