#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# The forecast of `kprof report` and `kprof optimize`.

load ../support/common
load ../support/demo
load ../support/kernel

# within A B MOST
within() {
	jq -ne "($1) - ($2) | fabs <= $3" >/dev/null || same "$2, give or take $3" "$1"
}

@test "from a recording and a vmlinux without relocations, it is within two points of the demo's counts" {
	need_demo comparison.txt
	objcopy --remove-section='.rela*' "$DEMO/linked.vmlinux" vmlinux
	kprof report vmlinux -p "$DEMO/perf.data" --json >json
	read -r _ _ _ _ change < <(grep 'taken branches' "$DEMO/comparison.txt")
	within "$(jq .forecast.taken_branches.change_percent json)" "${change%\%}" 2
	read -r _ _ _ _ before after _ < <(grep 'hot 4 KiB pages' "$DEMO/comparison.txt")
	within "$(jq .forecast.hot_pages.before json)" "$before" "$before / 20"
	within "$(jq .forecast.hot_pages.after json)" "$after" "$after / 4"
	run -0 kprof report vmlinux -p "$DEMO/perf.data"
	says 'fewer taken branches, and'
	says 'record user space too'
}

@test "optimize forecasts what report does, and an optimised kernel gets no forecast" {
	need llvm-bolt-22
	fixture vmlinux
	grep -E '^. (plain|\[unknown\]) [0-9a-f]+ 1 plain ' vmlinux.fdata >plain.fdata
	kprof report vmlinux --profile plain.fdata --json | jq .forecast.taken_branches >reported
	kprof optimize vmlinux --profile plain.fdata -o out --json | jq .forecast.taken_branches >optimized
	same '1000 1000' "$(jq .before reported optimized | xargs)"
	within "$(jq .change_percent reported)" -100 0.5
	within "$(jq .change_percent optimized)" -100 0.5
	same null "$(kprof report out --profile plain.fdata --json | jq .forecast)"
}

@test "plain samples give pages and no taken branches" {
	fixture vmlinux
	printf 'no_lbr cycles\n1 plain 0 100\n' >samples
	same '[null,{"before":1,"after":1}]' \
		"$(kprof report vmlinux --profile samples --json | jq -c '.forecast | [.taken_branches, .hot_pages]')"
}
