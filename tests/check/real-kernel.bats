#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# check and verify on the kernel that the demo built.

load ../support/common
load ../support/demo
load ../support/kernel

@test "the demo's kernel has sound tables, before and after optimising" {
	need_demo linked.vmlinux optimized.vmlinux optimized.o build/vmlinux.o
	kprof check "$DEMO/linked.vmlinux" --strict
	kprof check "$DEMO/optimized.vmlinux" --strict
	run -0 --separate-stderr kprof verify "$DEMO/build/vmlinux.o" "$DEMO/optimized.o" --json
	[ "$(jq .verified.functions <<<"$output")" -gt 100 ]
}

@test "the demo's linked kernel can be optimised in place" {
	need llvm-bolt-22
	need_demo linked.vmlinux kernel.fdata
	kprof optimize "$DEMO/linked.vmlinux" --profile "$DEMO/kernel.fdata" -o vmlinux --json >json
	jq -e '.verified.functions > 100 and .moved == null' json
}

@test "ORC decodes as objtool prints it" {
	need_demo linked.vmlinux build/tools/objtool/objtool
	# objtool would go by the relocations, which sorting has left stale.
	objcopy --remove-section='.rela*' "$DEMO/linked.vmlinux" vmlinux
	"$DEMO/build/tools/objtool/objtool" --dump=orc vmlinux | sed 's/:/ /' >expected
	[ "$(wc -l <expected)" -gt 100000 ]
	kprof check vmlinux --dump orc | cut -d ' ' -f 1,3- | cmp - expected
}

@test "BOLT's documented recipe is rejected on a real kernel" {
	need llvm-bolt-22
	need_demo linked.vmlinux kernel.fdata
	ln -s "$DEMO/linked.vmlinux" vmlinux
	ln -s "$DEMO/kernel.fdata" vmlinux.fdata
	by_hand vmlinux out --skip-funcs=__entry_text_start,irq_entries_start >log 2>&1
	run -1 kprof verify vmlinux out
	says 'all the relocations of the code are lost'
	says 'a stale return site'
}

@test "no function from the demo's assembly files is taken for compiled code" {
	need_demo linked.vmlinux build/vmlinux.a
	# One line of profile for each, so that check gives each an outcome.
	for object in $(cd "$DEMO/build" && ar t vmlinux.a); do
		[ ! -e "$DEMO/src/${object%.o}.S" ] || nm --defined-only "$DEMO/build/$object" 2>/dev/null
	done | awk 'BEGIN { print "no_lbr cycles" } $2 == "T" { print 1, $3, 0, 1 } $2 == "t" { print 1, $3 "/1", 0, 1 }' >asm.fdata
	run -0 --separate-stderr kprof check "$DEMO/linked.vmlinux" --profile asm.fdata --min-fit 0 --json
	same assembly "$(jq -r '.profile.functions[] | select(.name == "memcpy_orig/1").outcome' <<<"$output")"
	same 0 "$(jq .profile.outcomes.eligible.functions <<<"$output")"
}
