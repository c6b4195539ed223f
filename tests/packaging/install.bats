#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `make install`, the completion, and the package recipes. tests/packages/ builds the packages.

load ../support/common

# Takes the program under test as it is.
top_make() {
	env -i PATH="$PATH" make -s -C "$ROOT" O="$BUILD" -o "$KPROF" "$@"
}

# completions WORD...: what Tab offers for the last word.
completions() {
	# shellcheck source=packaging/completion.bash
	. "$ROOT/packaging/completion.bash"
	COMP_WORDS=("$KPROF" "$@") COMP_CWORD=$#
	_kprof "$KPROF" "${!#}"
	echo "${COMPREPLY[*]}"
}

@test "make install keeps to DESTDIR and PREFIX, and make uninstall undoes it" {
	need scdoc
	umask 077
	top_make -j4 install DESTDIR="$PWD/it's staged" PREFIX=/opt/k
	cd "it's staged"
	same ./opt/k "$(find . -mindepth 2 -maxdepth 2)"
	same '' "$(find opt ! -perm -444)"
	cd opt/k
	cmp bin/kprof "$KPROF"
	for command in $(bin/kprof --help | awk '/^  [a-z]/ { print $1 }'); do
		[ -s "share/man/man1/kprof-$command.1" ]
	done
	cmp share/bash-completion/completions/kprof "$ROOT/packaging/completion.bash"
	diff -r -x generate share/kprof/patches "$ROOT/patches"
	diff -r share/kprof/packaging/kernel "$ROOT/packaging/kernel"
	[[ -x share/kprof/patches/apply && -x share/kprof/packaging/kernel/debian/apply ]]
	diff -r share/kprof/kbuild "$ROOT/kbuild"

	run -2 env -i PATH="$PWD/bin:$PATH" make -f share/kprof/kbuild/kernel-bolt.mk kernel-bolt
	says 'KERNEL is not set'

	top_make uninstall DESTDIR="$BATS_TEST_TMPDIR/it's staged" PREFIX=/opt/k
	same '' "$(find . -type f)"
}

@test "make clean removes only what the build makes, and nothing from a kernel's directory" {
	mkdir -p out/obj kernel/vm
	touch out/{kprof,notes} kernel/Makefile
	top_make clean O="$PWD/out"
	same out/notes "$(echo out/*)"
	run -2 top_make clean O="$PWD/kernel"
	says "not kprof's build directory"
	[ -d kernel/vm ]
}

@test "a packager's flags reach the compiler and the linker, with EXTRA_CFLAGS last" {
	top_make -n O="$PWD/o" CPPFLAGS=-DCPP CFLAGS=-DC LDFLAGS=-Wl,-ld EXTRA_CFLAGS=-DEXTRA >commands
	grep -q -- '-DCPP .* -DC -DEXTRA .*-c kprof/cli/main.c' commands
	grep -q -- "-DC -DEXTRA -Wl,-ld .* -o $PWD/o/kprof" commands
}

@test "completion offers the commands, and each one's own options" {
	same 'convert' "$(completions conv)"
	same '--profile' "$(completions optimize vmlinux --prof)"
	same '--output' "$(completions optimize --out)"
	same '' "$(completions slide --prof)"
	same '' "$(completions optimize vml)"
	same '' "$(completions boot bzImage -- bench --c)"
}

@test "the recipes have the program's version, and every library that it links" {
	cd "$ROOT/packaging"
	version=$(kprof --version | cut -d ' ' -f 2)
	grep -qF "kprof ($version-" debian/changelog
	grep -qxF "pkgver=$version" PKGBUILD
	same "$version" "$(awk '$1 == "Version:" { print $2 }' kprof.spec)"
	read -ra libraries < <(sed -n 's/^PACKAGES := //p' ../Makefile)
	[ ${#libraries[@]} -ge 7 ]
	for library in "${libraries[@]}"; do
		grep -qF "pkgconfig($library)" kprof.spec
		grep -qE "^ (lib)?${library#lib}(1g)?-dev" debian/control
	done
}
