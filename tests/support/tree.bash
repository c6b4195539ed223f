# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# For tests on the miniature kernel tree of tests/fixtures/tree.

# miniature_tree DIRECTORY: configured with BTF for modules, and compiled but not linked.
miniature_tree() {
	local kernel=$ROOT/tests/fixtures/kernel
	mkdir -p "$1/include/config"
	cp -r "$ROOT"/tests/fixtures/tree/* "$1"
	printf 'CONFIG_%s=y\n' X86_64 MODULES DEBUG_INFO_BTF DEBUG_INFO_BTF_MODULES |
		tee "$1/.config" >>"$1/include/config/auto.conf"
	sed 's/^\t\.data :/\t.banner : { *(.banner) } :data\n\t.BTF : { *(.BTF) }\n&/' \
		"$kernel/vmlinux.lds" >"$1/vmlinux.lds"
	ln -s "$BUILD/tests/differential/finish" "$1/scripts/sorttable"
	gcc -r -nostdlib -z noexecstack "$kernel"/{main,assembly}.S -Wl,--build-id=none -o "$1/vmlinux.o"
	gcc -c -x c /dev/null -o "$1/module.o"
}

# btf KERNEL: a checksum of its BTF, which is also that of a module that it would load.
btf() {
	objcopy -O binary -j .BTF "$1" "$BATS_TEST_TMPDIR/btf"
	[ -s "$BATS_TEST_TMPDIR/btf" ] && sha256sum <"$BATS_TEST_TMPDIR/btf"
}

# loads MODULE KERNEL
loads() {
	same "$(sha256sum <"$1")" "$(btf "$2")"
}
