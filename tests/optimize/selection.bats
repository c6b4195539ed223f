#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof optimize --skip` and `--only`.

load ../support/common
load ../support/kernel

setup() {
	need llvm-bolt-22
	cd "$BATS_TEST_TMPDIR" || return
	fixture vmlinux -DOBJECT
	link_object vmlinux.o vmlinux
}

# changed INPUT OPTION...: the functions that change.
changed() {
	kprof optimize "$@" --profile vmlinux.fdata -o out --list list --json >summary.json 2>messages ||
		cat messages >&2
	LC_ALL=C sort list | xargs
}

@test "a skipped function keeps its code and its place, and the match rate does not suffer" {
	[[ " $(changed vmlinux.o) " == *' plain '* ]]
	rate=$(jq .profile.fit_percent summary.json)
	all=$(wc -l <list)
	changed vmlinux.o --skip plain --skip 'no_cap*'
	same "excluded excluded $rate $((all - 2))" \
		"$(outcome plain) $(outcome no_capacity) $(jq .profile.fit_percent summary.json) $(wc -l <list)"
	same "$(objdump -t vmlinux.o | grep ' plain$')" "$(objdump -t out | grep ' plain$')"
	link_object vmlinux.o before
	link_object out after
	behaves_the_same before after

	changed vmlinux --skip plain
	same "$(code vmlinux plain)" "$(code out plain)"
}

@test "--only takes a name, its clones and parts, or exactly one function; --skip wins" {
	sed -i 's/ loops / loops.isra.0 /g' vmlinux.fdata
	objcopy --redefine-sym loops=loops.isra.0 vmlinux.o
	same loops.isra.0 "$(changed vmlinux.o --only loops)"
	same loops.isra.0 "$(changed vmlinux.o --only loops.isra.0.cold.0)"
	same 'has_cold has_cold.cold/1' "$(changed vmlinux.o --only has_cold)"
	same has_cold "$(changed vmlinux.o --only has_cold/0)"
	same has_cold "$(changed vmlinux.o --only has_cold --skip has_cold.cold/1)"
}

@test "a pattern that names nothing is reported, and with nothing left the input is copied" {
	same '' "$(changed vmlinux.o --only plian)"
	grep -q "no profiled function for 'plian'" messages
	cmp vmlinux.o out
	same '' "$(changed vmlinux --skip '*')"
	cmp vmlinux out
}

@test "llvm-bolt's own flags for this are refused, since they would do nothing" {
	for flag in --skip-funcs=plain -skip-funcs-file=list --funcs=plain --funcs-file-no-regex=list --max-funcs=1; do
		run -2 kprof optimize vmlinux --profile vmlinux.fdata -o out --bolt-flag=$flag
		says 'use --skip or --only'
	done
}
