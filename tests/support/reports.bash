# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034
# For the tests of report, annotate and callgraph. Nothing is found on this machine by chance.

unset DEBUGINFOD_URLS NO_COLOR
export PERF_BUILDID_DIR=$BATS_TEST_TMPDIR/perf-cache

# values FILTER: what jq gives for the file "json", on one line.
values() {
	jq -r "$1" json | paste -s -d ' '
}

HOSTILE='</script><!--<script><img src=x onerror="document.title=1">&lt;\N\"]; n9 [x="'
HOSTILE_SHOWN=$HOSTILE'\x1b[31m\x0a\xff'

# hostile_kernel: "hostile", in which looper has a name that attacks every format, and "hostile.data".
hostile_kernel() {
	objcopy --redefine-sym "looper=${HOSTILE//=/\~}"$'\e[31m\n\xff' "$VMLINUX" hostile
	# objcopy takes no "=" in a name.
	LC_ALL=C sed -i 's/src~x onerror~"document.title~1/src=x onerror="document.title=1/; s/\[x~"/[x="/' hostile
	record hostile.data '' "times 10 $LOOP"
}
