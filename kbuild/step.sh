#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# step.sh STEP [ARGUMENT...]: kprof's steps in a kernel build, run by make in the build directory.
# For a tree without the patches, kernel-bolt runs only "optimize", "relink", "modules" and the two
# steps that check and encode for AutoFDO.
#
# These make variables arrive in the environment:
#   KPROF, LLVM_BOLT      the programs
#   KPROF_PROFILE         the profile, in place of CONFIG_KPROF_PROFILE
#   KPROF_MIN_FIT         the lowest match rate, in place of CONFIG_KPROF_MIN_FIT
#   KPROF_SKIP=1          build without optimising
#   KPROF_SKIP_FUNCS      patterns of functions to leave as they are
#   KPROF_ONLY_FUNCS      patterns of the only functions to optimise
#   PERF_DATA             for kernel-bolt-profile: a recording of the kernel that is built here
#   KPROF_RECORD_FLAGS    for kernel-bolt-profile without one: more flags for `kprof record --vm`
#   KPROF_RECORD_DIR      the directory for relative paths in those flags; kernel-bolt sets it
#   CLANG_AUTOFDO_PROFILE, LLVM_PROFDATA    for kernel-autofdo-profile: its output, and the encoder
#
# shellcheck disable=SC2154 # kbuild exports the rest
set -euf

here=$(dirname "$0")
work=.tmp_kprof
# While this is set, the hook in link-vmlinux.sh lets the script run, and ld.sh finds this file.
export KPROF_LINKING="$0"

# shellcheck source=kbuild/autofdo.sh
. "$here/autofdo.sh"
# shellcheck source=kbuild/modules.sh
. "$here/modules.sh"
# shellcheck source=kbuild/vmlinux.sh
. "$here/vmlinux.sh"

info() {
	[ "${quiet:-}" = silent_ ] || printf '  %-7s %s\n' "$1" "$2"
}

die() {
	printf 'kprof: error: %s\nkprof: remedy: %s\n' "$1" "$2" >&2
	exit 2
}

# option NAME: the value of CONFIG_NAME. Before Linux 5.17, strings have quotes and backslashes.
option() {
	sed -n "s/^CONFIG_$1=//p" include/config/auto.conf | sed '/^".*"$/ { s/^"//; s/"$//; s/\\\(.\)/\1/g; }'
}

# find_file PATH: as kbuild does, look in the build directory first, then in the source tree.
find_file() {
	if [ ! -e "$1" ] && [ "$1" = "${1#/}" ] && [ -e "$srctree/$1" ]; then
		printf '%s\n' "$srctree/$1"
	else
		printf '%s\n' "$1"
	fi
}

# program NAME: prints its path, or nothing if it is not installed.
program() {
	case $1 in
	*/*) set -- "$(find_file "$1")" ;;
	*) set -- "$(command -v -- "$1" || true)" ;;
	esac
	[ ! -f "$1" ] || [ ! -x "$1" ] || printf '%s\n' "$1"
}

skipping() {
	[ "${KPROF_SKIP:-0}" = 1 ]
}

warn_of_skipping() {
	[ -n "${KPROF_RECORDING:-}" ] || cat >&2 <<-EOF
		***
		*** warning: KPROF_SKIP=1: this kernel is NOT optimised, although CONFIG_KPROF_BOLT=y
		***
	EOF
}

require_kprof() {
	[ -n "$kprof" ] || die "${KPROF:-kprof}: no such program, and CONFIG_KPROF_BOLT needs it" \
		"install kprof, or give its path as KPROF=; KPROF_SKIP=1 builds unoptimised"
}

# Debian names each release llvm-bolt-N. This lists all, and kprof chooses among them.
list_bolts() {
	if [ -n "${LLVM_BOLT:-}" ]; then
		program "$LLVM_BOLT"
		return
	fi
	for suffix in '' $(seq -f -%g 19 40); do
		command -v "llvm-bolt$suffix" || true
	done
}

require_inputs() {
	case ${KPROF_SKIP:-0} in
	0) ;;
	1) return ;;
	*) die "KPROF_SKIP=$KPROF_SKIP: neither 0 nor 1" "KPROF_SKIP=1 builds unoptimised" ;;
	esac
	case $min_fit in
	[0-9] | [1-9][0-9] | 100) ;;
	*) die "KPROF_MIN_FIT=$min_fit: not a whole number from 0 to 100" "give a percentage, without the sign" ;;
	esac
	require_kprof
	[ -n "$(list_bolts)" ] ||
		die "${LLVM_BOLT:-llvm-bolt}: no such program, and CONFIG_KPROF_BOLT needs it" \
			"install BOLT 19 or later, or give its path as LLVM_BOLT=; KPROF_SKIP=1 builds unoptimised"
	remedy="run \`make kernel-bolt-profile\`, or set KPROF_PROFILE=; KPROF_SKIP=1 builds unoptimised"
	[ -n "$profile" ] || die "CONFIG_KPROF_PROFILE names no profile" "$remedy"
	{ [ -f "$profile" ] && [ -r "$profile" ]; } ||
		die "$profile: the profile is missing or unreadable" "$remedy"
	[ -s "$profile" ] || die "$profile: the profile is empty" "$remedy"
}

# A digest of the options and programs that affect what kprof writes.
tools_digest() {
	{
		grep -E '^CONFIG_(KPROF_|LIVEPATCH=)' include/config/auto.conf | sort
		(cd "$here" && cat step.sh btf.sh ld.sh modules.sh vmlinux.sh)
		echo "${KPROF_SKIP:-0}"
		if ! skipping; then
			printf '%s\n' "$min_fit" "${LLVM_BOLT:-}" "${KPROF_SKIP_FUNCS:-}" "${KPROF_ONLY_FUNCS:-}"
			list_bolts | while read -r bolt; do
				"$bolt" --version </dev/null 2>&1 | grep 'LLVM version' || true
			done
			[ ! -f "$kprof" ] || sha256sum <"$kprof"
		fi
	} | sha256sum | cut -c 1-32
}

# A digest of everything that affects the optimised vmlinux, besides the kernel's own objects. The
# profiles of modules do not. If the profile cannot be read, the link runs and reports that.
digest() {
	{
		tools_digest
		if ! skipping && [ -f "$profile" ]; then
			sha256sum <"$profile"
			"$kprof" modules "$profile" vmlinux.o 2>/dev/null || echo unreadable
		fi
	} | sha256sum | cut -c 1-32
}

# prefixed PREFIX WORD...
prefixed() {
	prefix=$1
	shift
	for word; do
		printf '%s\n' "$prefix$word"
	done
}

# run_optimize FILE OPTION...
run_optimize() {
	set -- optimize "$@" --profile "$profile" --min-fit "$min_fit"
	[ -z "${LLVM_BOLT:-}" ] || set -- "$@" --llvm-bolt "$(program "$LLVM_BOLT")"
	# shellcheck disable=SC2046,SC2086 # these are lists of words
	"$kprof" "$@" $(prefixed --bolt-flag= $(option KPROF_BOLT_FLAGS)) \
		$(prefixed --skip= ${KPROF_SKIP_FUNCS:-}) $(prefixed --only= ${KPROF_ONLY_FUNCS:-})
}

check_recording() {
	[ -n "$(option KPROF_BOLT)" ] || die "kernel-bolt-profile needs CONFIG_KPROF_BOLT" \
		"run \`$srctree/scripts/config -e KPROF_BOLT\`, then \`make olddefconfig\`"
	require_kprof
	[ -n "$profile_name" ] || die "CONFIG_KPROF_PROFILE names no profile" "set KPROF_PROFILE="
	printf '%s\n' "${KPROF_RECORD_FLAGS:-}" | xargs true 2>/dev/null ||
		die "KPROF_RECORD_FLAGS: a quote is not closed" "close it, or put a backslash before it"
	[ -n "${PERF_DATA:-}" ] || return 0
	[ -r "$(find_file "$PERF_DATA")" ] ||
		die "$PERF_DATA: cannot read the recording" "leave PERF_DATA out to record in QEMU"
	[ -e vmlinux ] || die "there is no vmlinux to go with $PERF_DATA" \
		"run this in the build directory of the kernel that was recorded"
}

# record_in_guest PROFILE FORMAT
record_in_guest() (
	mkdir -p "$work"
	# Move the unoptimised image away, or `make install` would silently install it.
	mv arch/x86/boot/bzImage "$work/baseline.bzImage"
	cp vmlinux "$work/linked.vmlinux"
	set -- "$(realpath -s -- "$kprof")" record --vm "$PWD/$work/baseline.bzImage" --seed 1 \
		--vmlinux "$PWD/$work/linked.vmlinux" --profile "$(realpath -s -- "$1")" --format "$2"
	cd -- "${KPROF_RECORD_DIR:-.}"
	# xargs splits words and removes quotes as a shell does, but runs and expands nothing.
	printf '%s\n' "${KPROF_RECORD_FLAGS:-}" | xargs "$@"
)

# make_profile PROFILE FORMAT: like all that the build makes, a profile with a relative path goes to
# the build directory.
make_profile() {
	mkdir -p -- "$(dirname -- "$1")"
	if [ -z "${PERF_DATA:-}" ]; then
		info RECORD "$1"
		record_in_guest "$@"
		return
	fi
	info CONVERT "$1"
	set -- convert vmlinux -p "$(find_file "$PERF_DATA")" -o "$1" --format "$2"
	[ ! -s modules.order ] || set -- "$@" --modules modules.order
	"$kprof" "$@"
}

kprof=$(program "${KPROF:-kprof}")
profile_name=${KPROF_PROFILE:-$(option KPROF_PROFILE)}
profile=${profile_name:+$(find_file "$profile_name")}
min_fit=${KPROF_MIN_FIT:-$(option KPROF_MIN_FIT)}
min_fit=${min_fit:-50}
step=$1
shift

case $step:${KBUILD_VERBOSE:-} in
*link:*1* | module*:*1* | profile:*1*) set -x ;;
esac

case $step in
check)
	require_inputs
	! skipping || warn_of_skipping
	;;
digest) digest ;;
refresh) refresh_inputs ;;
link) link "$@" ;;
optimize) require_inputs && optimize_object ;;
relink) relink "$@" ;;
modules) optimize_modules "$@" ;;
module) tools=$1 && optimize_module "$2" ;;
check-recording) check_recording ;;
profile)
	make_profile "$profile_name" fdata
	[ "${quiet:-}" = silent_ ] || echo "kprof: the next make builds the optimised kernel"
	;;
check-autofdo) check_autofdo ;;
encode-autofdo) encode_autofdo ;;
autofdo-profile)
	make_profile "$work/autofdo.txt" autofdo
	encode_autofdo
	;;
*) die "$step: unknown step" "run this through make" ;;
esac
