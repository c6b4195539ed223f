#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# What the recipes in packaging/kernel/ do to a distribution's files. docs/packagers.md says how to
# run them on the real packaging.

load ../support/common

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$ROOT"/tests/fixtures/recorded/released.fdata{,.meta} .
	mkdir package
}

# apply_twice DISTRIBUTION: the second time changes nothing.
apply_twice() {
	"$ROOT/packaging/kernel/$1/apply" package released.fdata
	cp -r package once
	"$ROOT/packaging/kernel/$1/apply" package released.fdata
	diff -r once package
	cmp released.fdata.meta package/kernel.fdata.meta
}

@test "the Arch recipe keeps every source's checksum right" {
	echo CONFIG_X86_64=y | tee package/config.x86_64 >package/linux.tar
	cat >package/PKGBUILD <<-EOF
		source=(linux.tar) source_x86_64=(config.x86_64)
		b2sums=($(b2sum <package/linux.tar | cut -d' ' -f1))
		b2sums_x86_64=(stale)
		prepare() { [[ \$src = *.patch ]]; }
	EOF
	apply_twice arch
	cd package
	grep -qx CONFIG_KPROF_BOLT=y config.x86_64
	bash -c '. ./PKGBUILD; set -- "${b2sums[@]}" "${b2sums_x86_64[@]}"
		for file in "${source[@]}" "${source_x86_64[@]}"; do echo "$1  $file"; shift; done' >sums
	same 5 "$(b2sum --strict -c sums | wc -l)"
}

@test "the Fedora recipe sets every option for the standard kernel, and leaves the debug one alone" {
	printf '%s\n' 'Patch999999: linux-kernel-test.patch' 'ApplyOptionalPatch linux-kernel-test.patch' \
		>package/kernel.spec
	touch package/kernel-x86_64-{,debug-}fedora.config
	apply_twice fedora
	grep -qx 'ApplyPatch kprof.patch' package/kernel.spec
	same "$(sed -n 's/^\(menu\)*config //p' "$ROOT/Kconfig.prof" | sort)" \
		"$(sed 's/^CONFIG_//; s/=.*//' package/kernel-x86_64-fedora.config | sort)"
	same '# CONFIG_KPROF_BOLT is not set' "$(cat package/kernel-x86_64-debug-fedora.config)"
}

@test "a recipe refuses other packaging and half a profile, and changes nothing" {
	for recipe in arch debian fedora; do
		run -2 "$ROOT/packaging/kernel/$recipe/apply" package released.fdata
		says 'package: has no '
	done
	touch package/kernel.spec
	run -2 "$ROOT/packaging/kernel/fedora/apply" package released.fdata
	says "no line matches '^Patch999999: '"
	rm released.fdata.meta
	run -2 "$ROOT/packaging/kernel/fedora/apply" package released.fdata
	says 'its .meta file is missing'
	same kernel.spec "$(ls package)"
}
