# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# For tests that work on a copy of a real kernel, in order, each from where the last one ended.
#   KERNEL_TREE       a directory with an unpatched src/ and its O= build/; it is only read
#   KERNEL_VARIABLES  the make variables that it was built with, such as LLVM=1. Where one names
#                     KERNEL_TREE, as -fdebug-prefix-map does, it gets the copy's directory instead

# shellcheck disable=SC2034
image=build/arch/x86/boot/bzImage

# copy_source TO: by hard links if it can, which `patch` replaces and never writes through.
copy_source() {
	mkdir -p "$1"
	cp -al "$KERNEL_TREE/src" "$1/" 2>/dev/null || { rm -rf "$1/src" && cp -a "$KERNEL_TREE/src" "$1/"; }
}

# copy_tree TO: with the paths in kbuild's records corrected, so that nothing is compiled again.
copy_tree() {
	local from
	from=$(realpath "$KERNEL_TREE")
	copy_source "$1"
	mkdir "$1/build"
	tar -c -C "$from/build" --format=posix --exclude=.tmp_kprof --exclude='./.vmlinux*stripped.cmd' \
		--exclude=./.vmlinux.cmd . | tar -x -C "$1/build"
	ln -sfn "$1/src" "$1/build/source"
	find "$1/build" -type f \( -name '.*.cmd' -o -name '.*.d' -o -name Makefile \) -print0 |
		xargs -0 sed -i "s,$from/,$1/,g"
}

setup_file() {
	[ -z "${KERNEL_TREE:-}" ] || copy_tree "$BATS_FILE_TMPDIR"
}

# enter DIR: makes that copy the current one, for the make variables too.
enter() {
	cd "$1" || return
	read -ra variables <<<"${KERNEL_VARIABLES:-}"
	variables=("${variables[@]//"$(realpath "$KERNEL_TREE")/"/$PWD/}" KPROF="$KPROF")
}

setup() {
	[ -n "${KERNEL_TREE:-}" ] || skip "KERNEL_TREE is not set"
	enter "$BATS_FILE_TMPDIR"
}

# A test that compares two builds needs this. It also makes pahole repeatable, which hides faults.
fixed_banner=(KBUILD_BUILD_VERSION=1 KBUILD_BUILD_TIMESTAMP='Thu Jan  1 00:00:00 UTC 2026'
	KBUILD_BUILD_USER=kprof KBUILD_BUILD_HOST=kprof)
banner=()

# in_clean_env COMMAND...: with $banner, and with none of the calling make's variables.
in_clean_env() {
	local cache
	mapfile -t cache < <(env | grep ^CCACHE_)
	env -i PATH="$PATH" HOME="$HOME" "${cache[@]}" CCACHE_BASEDIR="$PWD" "${banner[@]}" "$@"
}

# target GOAL...: of kernel-bolt.mk.
target() {
	in_clean_env make -f "$ROOT/kbuild/kernel-bolt.mk" -j"$(nproc)" KERNEL=build "${variables[@]}" "$@"
}

kernel_make() {
	in_clean_env make -C src O="$PWD/build" -j"$(nproc)" "${variables[@]}" "$@"
}

enabled() {
	grep -qx "CONFIG_$1=y" build/.config
}

# boots BZIMAGE [OPTION...]: passes the boot test, which requires KASLR of a kernel that has it.
boots() {
	local skip=()
	enabled RANDOMIZE_BASE || skip=(--skip kaslr)
	kprof boot "$1" --json "${skip[@]}" "${@:2}" >boot.json || {
		cat boot.json
		return 1
	}
}

build_id() {
	readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# note KEY: from the note in the tree's vmlinux.
note() {
	kprof check build/vmlinux --json | jq -r ".note.$1"
}
