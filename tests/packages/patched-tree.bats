#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2154
# The patch series in a real tree, from the first make to the packages. See tree.bash.

load ../support/common
load ../support/patched
load tree

# shellcheck disable=SC2034
banner=("${fixed_banner[@]}")

configure() {
	src/scripts/config --file build/.config "$@"
	kernel_make -s olddefconfig
}

# What the last `run` compiled, apart from the banner and the decompressor.
compiled() {
	awk '$1 == "CC" && $NF !~ /^(init\/version|arch\/x86\/boot\/|\.vmlinux\.export)/' <<<"$output"
}

# shows_note BZIMAGE [OPTION...]: the kernel boots, and says that it is the tree's optimised one.
shows_note() {
	boots "$@" -- sh -c "'$KPROF' check --running | grep -q 'optimised by.* $(note functions) functions'"
	same "$(build_id build/vmlinux)" "$(jq -r '.boots[0].build_id' boot.json)"
}

@test "the series applies with git am and with patch" {
	cd "$BATS_TEST_TMPDIR"
	applies_both_ways "$KERNEL_TREE/src"
}

@test "with the option off, the kernel is the same to the byte" {
	kernel_make -s vmlinux
	mv build/vmlinux unpatched
	"$ROOT/patches/apply" src
	kernel_make -s olddefconfig
	kernel_make -s vmlinux KPROF=absent
	cmp unpatched build/vmlinux
	kernel_make help | grep kernel-bolt-profile
}

@test "the option outlasts olddefconfig without the tools, and then the build stops" {
	KPROF=absent configure -e KPROF_BOLT
	kernel_make -s olddefconfig KPROF=absent
	enabled KPROF_BOLT
	run -2 kernel_make KPROF=absent
	says 'absent: no such program'
	run -2 kernel_make
	says 'kernel.fdata: the profile is missing'
}

@test "make kernel-bolt-profile, then make, gives an optimised kernel" {
	kernel_make -s kernel-bolt-profile
	run -0 kernel_make
	same '' "$(compiled | grep -v '\[M\]\|\.mod\.o\|module-common')"
	same "$(sha256sum <build/kernel.fdata | cut -c 1-64)" "$(note profile_sha256)"
	[ "$(note functions)" -gt 100 ]
	same '' "$(find src -type f -newer build/.config)"
}

@test "a second make does nothing" {
	touch build/kernel.fdata before
	kernel_make
	same '' "$(find build/vmlinux "$image" -newer before)"
}

@test "a new profile, even with an old date, links again and compiles nothing" {
	grep -v '^1 __' build/kernel.fdata >other.fdata
	touch -d 2001-01-01 other.fdata
	run -0 kernel_make KPROF_PROFILE="$PWD/other.fdata"
	same '' "$(compiled)"
	same "$(sha256sum <other.fdata | cut -c 1-64)" "$(note profile_sha256)"
}

@test "a profile that does not match stops the build, and leaves no kernel" {
	echo '1 no_such_function 0 1 no_such_function 4 0 100' >other.fdata
	run -2 kernel_make KPROF_PROFILE="$PWD/other.fdata"
	says 'no kernel was built'
	[[ ! -e build/vmlinux && ! -e "$image" ]]
}

@test "KPROF_SKIP=1 builds unoptimised, says so every time, and leaves .config alone" {
	cp build/.config config
	for _ in first second; do
		run -0 kernel_make -s KPROF_SKIP=1 KPROF=absent KPROF_PROFILE=absent
		says 'NOT optimised'
	done
	same null "$(note optimized)"
	cmp config build/.config
}

@test "after a kill between the link and its check, make does not take the kernel for finished" {
	# The linked, unchecked kernel is in place when the script writes its dependencies.
	cp src/scripts/link-vmlinux.sh link.sh
	{ cat link.sh && echo "[ ! -e '$PWD/kill' ] || kill -KILL 0"; } >link.new
	chmod +x link.new
	mv link.new src/scripts/link-vmlinux.sh
	kernel_make -s vmlinux
	touch kill build/vmlinux.o
	run ! in_clean_env setsid -w make -s -C build "${variables[@]}" vmlinux
	rm kill
	kernel_make -s vmlinux
	same true "$(note optimized)"
	mv link.sh src/scripts/link-vmlinux.sh
}

@test "make bindeb-pkg gives a kernel that boots, optimised, with KASLR" {
	need dpkg-buildpackage dh
	# Each build makes itself a new key, unless the key has another name.
	if enabled MODULE_SIG; then
		cp build/certs/signing_key.pem build/fixed-key.pem
		configure --set-str MODULE_SIG_KEY fixed-key.pem
	fi
	kernel_make bindeb-pkg KDEB_COMPRESS=none >bindeb.log 2>&1 || { tail -n 40 bindeb.log && false; }
	grep -q 'kprof:native' build/debian/control
	dpkg-deb -x "$(find . -maxdepth 1 -name 'linux-image-*.deb' ! -name '*-dbg_*')" image
	shows_note image/boot/vmlinuz-*
	cp build/vmlinux packaged.vmlinux
	cp build/.config packaged.config
}

@test "an outside module builds against the headers package without the tools, and loads" {
	[ -d image ] || skip "there are no packages"
	dpkg-deb -x linux-headers-*.deb headers
	cp -r "$ROOT/tests/fixtures/trouble" module
	mkdir stubs
	for tool in kprof llvm-bolt llvm-bolt-{19..22}; do
		printf '#!/bin/sh\ntouch "%s/tool-ran"; exit 127\n' "$PWD" >"stubs/$tool"
	done
	chmod +x stubs/*
	read -ra variables <<<"${KERNEL_VARIABLES:-}"
	PATH=$PWD/stubs:$PATH in_clean_env make -s -C headers/usr/src/* M="$PWD/module" "${variables[@]}"
	same '' "$(find . -maxdepth 1 -name tool-ran; find headers -name '*.fdata')"
	boots image/boot/vmlinuz-* --module module/trouble.ko -- sh -c '[ -d /sys/module/trouble ]'
}

@test "the rpm and pacman recipes ask for kprof, unless it comes from elsewhere" {
	need rpmbuild rpmspec
	# Only the spec file is wanted.
	mkdir -p no-rpm
	ln -sf /bin/true no-rpm/rpmbuild
	PATH=$PWD/no-rpm:$PATH kernel_make -s binrpm-pkg
	spec=$(find build -name '*kernel.spec')
	rpmspec -q --buildrequires "$spec" | grep -x kprof
	run -0 env KPROF_UNPACKAGED=1 rpmspec -q --buildrequires "$spec"
	[[ $output != *kprof* ]]

	[ -e src/scripts/package/PKGBUILD ] || return 0
	ln -srf src/scripts/package/PKGBUILD build/
	# shellcheck disable=SC2016
	list='. build/PKGBUILD; echo "${makedepends[*]}"'
	[[ $(bash -c "$list") == *kprof* && $(KPROF_UNPACKAGED=1 bash -c "$list") == *bison*tar ]]
}

@test "a build from scratch in another directory gives the same vmlinux" {
	[ -e packaged.vmlinux ] || skip "there are no packages"
	! enabled DEBUG_INFO || [[ ${KERNEL_VARIABLES:-} == *-prefix-map=* ]] ||
		skip "the given tree's DWARF names its own directory"
	copy_source elsewhere/deeper
	enter elsewhere/deeper
	"$ROOT/patches/apply" src
	mkdir build
	cp ../../packaged.config build/.config
	cp ../../build/kernel.fdata* build/
	! enabled MODULE_SIG || cp ../../build/fixed-key.pem build/
	CCACHE_DISABLE=1 kernel_make -s vmlinux
	cmp build/vmlinux ../../packaged.vmlinux
}

@test "System.map and the running kernel name the cold parts, unless KPROF_ORDER is off" {
	! enabled LIVEPATCH || skip "live patching rules splitting out"
	kernel_make -s bzImage
	cold=$(grep -om1 ' [^ ]*\.cold\.0$' build/System.map)
	boots "$image" -- grep -qF "$cold" /proc/kallsyms
	configure -d KPROF_ORDER
	run -0 kernel_make bzImage
	same '' "$(compiled)"
	run -1 grep -qF "$cold" build/System.map
	shows_note "$image"
}

@test "make clean keeps the profile and nothing else of kprof's" {
	kernel_make -s clean
	[[ -s build/kernel.fdata && ! -e build/.tmp_kprof ]]
}
