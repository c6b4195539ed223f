# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034,SC2154
# What every bats file loads. Each test starts in an empty directory of its own.

bats_require_minimum_version 1.5.0

ROOT=$(realpath "$BATS_TEST_DIRNAME/../..")
BUILD=${BUILD:-$ROOT/build}
KPROF=$BUILD/kprof

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

kprof() {
	"$KPROF" "$@"
}

# need PROGRAM...: skip the test unless all are installed.
need() {
	local program
	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

# trace_branches STEPS COMMAND...: steps through it, and writes "script" for make-recording.
trace_branches() {
	"$BUILD/tests/tools/trace-branches" "$@" >script || {
		[ $? -ne 77 ] || skip 'this system does not allow ptrace'
		return 1
	}
}

# says TEXT: the last `run` printed TEXT.
says() {
	[[ $output${stderr:-} == *"$1"* ]] || {
		echo "expected to read: $1"
		return 1
	}
}

# same EXPECTED ACTUAL
same() {
	[ "$1" = "$2" ] || {
		printf 'expected: %s\nactual:   %s\n' "$1" "$2"
		return 1
	}
}
