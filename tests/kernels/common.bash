# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034,SC2154
# What the parts of the kernel matrix share. The caller sets $build, kprof's build directory.

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
root=$(realpath "$here/../..")
tools=$build/tests/kernels/tools
kprof=$build/kprof
cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/kprof/kernels")

# setup_trace_event() in kernel/trace/trace_events.c switches off the ftrace self-tests, even if the
# event does not exist.
NO_FTRACE_TESTS=trace_event=none
NO_SELF_TESTS="$NO_FTRACE_TESTS kunit.enable=0"

say() {
	echo "test-kernels: $*" >&2
}

die() {
	say "error: $1"
	say "remedy: $2"
	exit 2
}

# fail REASON: ends the check that is running.
fail() {
	echo "$*"
	exit 1
}

# skip_check REASON: ends a check that does not apply to this kernel.
skip_check() {
	echo "$*"
	exit 77
}

# digest WORD...: a key for the cache. For a word that names a file, its contents are hashed.
digest() {
	local word
	for word; do
		if [ -f "$word" ]; then sha256sum <"$word"; else echo "$word"; fi
	done | sha256sum | cut -c 1-32
}

# is_current DIR KEY: whether DIR was finished from those inputs. If not, it is emptied.
is_current() {
	[ "$(cat "$1/key" 2>/dev/null)" != "$2" ] || return 0
	rm -rf "$1"
	mkdir -p "$1"
	return 1
}

# unpack_debian SUITE PATTERN DIR: unpacks the newest package of a Debian suite whose name
# matches, from the mirror that apt is set up with. Nothing is installed.
unpack_debian() (
	local state=$cache/apt/$1 archive=debian mirror package options
	[[ $1 != *-security ]] || archive=debian-security
	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --format '$(REPO_URI)' | grep "/$archive/\$" | sed -n 1p) ||
		die "apt knows no mirror of $archive" "run this on Debian 12, after \`apt-get update\`"
	mkdir -p "$state"/{lists/partial,archives/partial} "$3"
	echo "deb [arch=amd64] $mirror $1 main" >"$state/sources.list"
	options=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
		-o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null
		-o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)" -qq)
	apt-get "${options[@]}" update >&2
	package=$(apt-cache "${options[@]}" search --names-only "^$2\$" | cut -d' ' -f1 | sort -V | tail -n1)
	[ -n "$package" ] || die "Debian's $1 has no package $2" "choose other kernels with KERNELS="
	say "fetching $package from $1"
	cd "$state/archives" || exit
	rm -f "$package"_*.deb
	apt-get "${options[@]}" download "$package" >&2
	dpkg-deb -x "$package"_*.deb "$3"
	rm "$package"_*.deb
)

# llvm_release KERNEL: prints the major version of the Clang that builds it.
llvm_release() {
	if [[ $1 == clang16-* ]]; then echo 16; else echo 19; fi
}

require_programs() {
	local pair kernel n missing=() needed=(patch:patch jq:jq qemu-system-x86_64:qemu-system-x86 /sbin/insmod:kmod)
	for kernel in "${kernels[@]}"; do
		n=$(llvm_release "$kernel")
		[[ $kernel != clang* ]] || needed+=("clang-$n:clang-$n" "ld.lld-$n:lld-$n" "llvm-nm-$n:llvm-$n")
	done
	[[ ${kernels[*]} != *debian* ]] || needed+=(pahole:pahole zstd:zstd openssl:'openssl libssl-dev')
	[[ ${kernels[*]} != *livepatch* ]] || [ -e /usr/include/xxhash.h ] || missing+=(libxxhash-dev)
	[[ ${kernels[*]} != *livepatch* ]] || needed+=(recountdiff:patchutils gawk:gawk)
	[[ ${kernels[*]} != *packaged* ]] || needed+=(cpio:cpio /sbin/mke2fs:e2fsprogs)
	for pair in "${needed[@]}"; do
		command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
	done
	[ ${#missing[@]} -eq 0 ] || die "some programs are missing" \
		"run \`make deps\`, and \`apt-get install ${missing[*]}\`"
}
