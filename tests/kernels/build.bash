# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154
# Builds the kernel called $name in $tree, with kprof's patches, as a packager would.

# Debian's variable fixes the banner alone, so an unchanged kernel need not boot again.
# KBUILD_BUILD_TIMESTAMP would also make pahole repeatable, which it is not for most users.
export KBUILD_BUILD_VERSION_TIMESTAMP='Thu Jan  1 00:00:00 UTC 2026' KBUILD_BUILD_VERSION=1
unset KBUILD_BUILD_TIMESTAMP
export KBUILD_BUILD_USER=kprof KBUILD_BUILD_HOST=kprof
# The variables of a calling make are not meant for the kernel's.
unset MAKEFLAGS MFLAGS MAKELEVEL CFLAGS CPPFLAGS LDFLAGS EXTRA_CFLAGS KBUILD_OUTPUT O

has() {
	grep -qx "CONFIG_$1=y" "$tree/build/.config"
}

kernel_make() {
	local variables=()
	[[ $name != clang* ]] || variables+=("LLVM=-$(llvm_release "$name")")
	# This would strip the relocations from the only vmlinux, and the comparison of patched text needs them.
	[[ $name != *-6.12 ]] || variables+=(cmd_strip_relocs=)
	make -s -C "$tree/src" O="$tree/build" -j"$(nproc)" "${variables[@]}" KPROF="$kprof" \
		KPROF_PROFILE="$tree/profile/kernel.fdata" "$@" >&2
}

fetch_source() {
	local line=${name##*-} suite=bookworm-security packages=$tree/packages
	[ ! -d "$tree/src" ] || return 0
	[[ $line != 7.* ]] || suite=trixie-backports
	[[ $line != 5.* ]] || suite=bullseye-security
	rm -rf "$packages" "$tree/src.partial"
	unpack_debian $suite "linux-source-$line" "$packages"
	if [[ $name == debian-cloud-* ]]; then
		unpack_debian $suite "linux-config-$line" "$packages"
		xz -dc "$packages/usr/src/linux-config-$line/config.amd64_none_cloud-amd64.xz" \
			>"$tree/debian.config"
	fi
	mkdir "$tree/src.partial"
	tar -x -I 'xz -T0' -f "$packages/usr/src/linux-source-$line.tar.xz" -C "$tree/src.partial" \
		--strip-components=1 --no-same-owner
	rm -r "$packages"
	mv "$tree/src.partial" "$tree/src"
}

# If the series has changed, the old one is reverted first. That keeps the compiled objects.
apply_patches() {
	local series=("$root/patches/${name##*-}"/*.patch) file
	[ "$(digest "${series[@]}")" != "$(digest "$tree"/applied/*)" ] || return 0
	mkdir -p "$tree/applied"
	while read -r file; do
		patch -s -f -R -p1 --no-backup-if-mismatch -d "$tree/src" <"$file" >&2
		rm "$file"
	done < <(find "$tree/applied" -type f | sort -r)
	for file in "${series[@]}"; do
		patch -s -f -p1 --no-backup-if-mismatch -d "$tree/src" <"$file" >&2
		cp "$file" "$tree/applied"
	done
}

# wanted_options LAYOUT
wanted_options() {
	case $name in
	debian-*) cat "$tree/debian.config" ;;
	frame-pointer-*) cat "$here/configs/small.config" ;;
	*-noibt-*) cat "$here"/configs/{small,hardened,lean}.config | grep -v X86_KERNEL_IBT ;;
	*-5.10 | clang*-6.12 | livepatch-*) cat "$here"/configs/{small,hardened,lean}.config ;;
	*) cat "$here"/configs/{small,hardened}.config ;;
	esac
	cat "$here/configs/self-tests.config"
	[[ $name == *-noibt-* ]] || cat "$here/configs/$name.config"
	echo CONFIG_KPROF_BOLT=y
	if [ "$1" = ordered ]; then echo CONFIG_KPROF_ORDER=y; else echo '# CONFIG_KPROF_ORDER is not set'; fi
}

# Kconfig silently drops an option, so those that give a kernel its place in the matrix are checked.
configure() {
	local option
	mkdir -p "$tree/build"
	wanted_options "$1" >"$tree/wanted.config"
	if [[ $name == debian-* ]]; then
		cp "$tree/wanted.config" "$tree/build/.config"
		kernel_make olddefconfig 2>&1 | sed '/warning: override: /d' >&2
	else
		kernel_make KCONFIG_ALLCONFIG="$tree/wanted.config" allnoconfig
	fi
	for option in ${essentials[$name]} KPROF_BOLT FTRACE_STARTUP_TEST KPROBES_SANITY_TEST OPTPROBES; do
		has "$option" || fail "CONFIG_$option did not take effect"
	done
}

# Only the modules that are loaded are built, which saves most of Debian's configuration.
build_modules() {
	local out=$tree/profile module
	kernel_make KPROF_SKIP=1 KPROF_RECORDING=1 drivers/net/dummy.ko
	rm -rf "$tree/provoke"
	cp -r "$here/provoke" "$tree/provoke"
	kernel_make M="$tree/provoke" modules
	cp "$tree/build/drivers/net/dummy.ko" "$tree/provoke/provoke.ko" "$out"
	cp "$out/dummy.ko" "$out/unsigned.ko"
	has MODULE_SIG || return 0
	for module in dummy provoke; do
		"$tree/build/scripts/sign-file" sha256 "$tree"/build/certs/signing_key.{pem,x509} \
			"$out/$module.ko"
	done
}

# Leaves the unoptimised kernel, its profile and the modules in $tree/profile. Both layouts use them.
build_and_record() {
	local key
	fetch_source
	apply_patches
	key=$(digest "$(wanted_options ordered | grep CONFIG_ | sort)" "$here"/provoke/* \
		"$build/vm/workload")
	! is_current "$tree/profile" "$key" || return 0
	say "$name: compiling and recording"
	configure ordered
	kernel_make KPROF_RECORD_FLAGS="--timeout 3600 --append $NO_FTRACE_TESTS" kernel-bolt-profile
	cp "$tree/build/$(linked_image)" "$tree/profile/linked.vmlinux"
	cp "$tree/build/.tmp_kprof/baseline.bzImage" "$tree/profile/linked.bzImage"
	build_modules
	echo "$key" >"$tree/profile/key"
}

linked_image() {
	if [ -e "$tree/build/.vmlinux.unstripped.cmd" ]; then echo vmlinux.unstripped; else echo vmlinux; fi
}

# Whether functions have cold parts in $layout.
is_split() {
	[ "$layout" = ordered ] && ! has LIVEPATCH
}

# Leaves the linked and the optimized vmlinux and bzImage of $layout in $out.
optimise() {
	local key bolts
	mapfile -t bolts < <(type -P "${LLVM_BOLT:-llvm-bolt}" llvm-bolt-{19..40})
	key=$(digest "$kprof" "${LLVM_BOLT:-}" "${bolts[@]}" "$tree"/{applied/*,profile/key})
	! is_current "$out" "$key" || return 0
	say "$name: linking and optimising, $layout"
	configure "$layout"
	kernel_make bzImage
	cp "$tree/build/$(linked_image)" "$out/optimized.vmlinux"
	cp "$tree/build/arch/x86/boot/bzImage" "$out/optimized.bzImage"
	cp "$tree"/build/{System.map,.tmp_kprof/{summary,functions}} "$out"
	cp "$tree/build/.tmp_kprof/vmlinux.o" "$out/optimized.o"
	ln "$tree"/profile/linked.{vmlinux,bzImage} "$out"
	echo "$key" >"$out/key"
}
