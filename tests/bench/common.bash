# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034
# The input of the benchmarks: VMLINUX with PERF_DATA, or with BZIMAGE to record; else the demo's.
# Takes the build directory in $1, and leaves the shell in a temporary directory.

export LC_ALL=C
root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
kprof=$build/kprof

die() {
	echo "${0##*/}: error: $*" >&2
	exit 2
}

# bolt_tool NAME VERSION: Debian's perf2bolt-N does not work under that name.
bolt_tool() {
	local bolt
	bolt=$(command -v "llvm-bolt-$2") || die "llvm-bolt-$2 is not installed: run \`make deps\`"
	echo "$(dirname "$(realpath "$bolt")")/$1"
}

demo=${XDG_CACHE_HOME:-$HOME/.cache}/kprof/demo
if [ -n "${VMLINUX:-}" ]; then
	[ -n "${PERF_DATA:-}${BZIMAGE:-}" ] || die "with VMLINUX=, give PERF_DATA= or BZIMAGE="
elif [ -n "${PERF_DATA:-}${BZIMAGE:-}" ]; then
	die "give the kernel as VMLINUX="
elif [ -e "$demo/perf.data" ]; then
	VMLINUX=$demo/linked.vmlinux PERF_DATA=$demo/perf.data
	BZIMAGE=$demo/baseline.bzImage KERNEL_BUILD=$demo/build
else
	directory=$("$root/scripts/demo-kernel")
	VMLINUX=$directory/build/vmlinux BZIMAGE=$directory/build/arch/x86/boot/bzImage KERNEL_BUILD=$directory/build
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if [ -z "${PERF_DATA:-}" ]; then
	PERF_DATA=$work/recorded.data
	"$kprof" record --vm "$BZIMAGE" -o "$PERF_DATA" --period 1999 >&2
fi
BZIMAGE=${BZIMAGE:+$(realpath "$BZIMAGE")} KERNEL_BUILD=${KERNEL_BUILD:+$(realpath "$KERNEL_BUILD")}
MODULES=${MODULES:+$(realpath "$MODULES")}
echo "kernel:    $VMLINUX"
echo "recording: $PERF_DATA"
ln -s "$(realpath "$VMLINUX")" "$work/vmlinux"
ln -s "$(realpath "$PERF_DATA")" "$work/perf.data"
cd "$work" || exit
slide=$("$kprof" slide vmlinux -p perf.data)
id=$(readelf -n vmlinux | sed -n 's/.*Build ID: //p')
text=$(nm vmlinux | awk '$3 == "_text" { print "0x" $1 }')

# unslid OUTPUT [SETTING...] < RECORDS: a recording with slide 0, the only kind that perf2bolt reads.
unslid() {
	{
		printf '%s\n' "${@:2}" 'arch x86_64' "build-id [kernel.kallsyms] $id" "kernel _text $text"
		cat
	} | "$build/tests/tools/make-recording" "$1"
}

# repeated OUTPUT TIMES [SETTING...]
repeated() {
	unslid "$1" "${@:3}" <<<"repeat-from perf.data $2 $slide"
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
	"$@" >log 2>&1 || {
		tail -n 20 log >&2
		die "$1 failed"
	}
}
