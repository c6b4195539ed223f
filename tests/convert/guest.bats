#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# What real perf records inside a KASLR guest of the demo's kernel.

load ../support/common
load ../support/demo
load ../support/recorded

@test "cpu-clock samples become a no_lbr profile that agrees with the guest's own symbols" {
	need_demo baseline.bzImage linked.vmlinux
	need qemu-system-x86_64 perf llvm-bolt-22
	# Only the workload's output leaves the guest.
	cat >workload <<-'EOF'
		#!/bin/sh
		perf record -q -N -a -e cpu-clock -F 20000 -o /tmp/perf.data -- dd if=/dev/zero of=/tmp/zeros count=30000
		perf script -i /tmp/perf.data -F ip,sym | sed -n 's/^ *ffff[0-9a-f]* /symbol: /p'
		gzip -c /tmp/perf.data | base64 | sed 's/^/data: /'
	EOF
	chmod +x workload
	kprof record --vm "$DEMO/baseline.bzImage" -o unused --period 1000003 --seed 1 --json -- ./workload >guest.json 2>log
	sed -n 's/.* data: //p' log | base64 -d | gzip -d >perf.data

	kprof convert "$DEMO/linked.vmlinux" -p perf.data -o out --json >json
	same 'no_lbr cpu-clock' "$(head -n 1 out)"
	same "$(jq -r .slide guest.json) build-id 0" "$(jq -j '.inputs[0].slide, " ", .inputs[0].evidence, " ", .counts.mismatched' json)"
	# perf may use another of a function's names, and it names the labels within entry code.
	sed -n 's/.* symbol: //p' log | awk '{ n[$1]++ } END { for (f in n) print f, n[f] }' | LC_ALL=C sort >theirs
	awk 'NR > 1 { sub(/\/.*/, "", $2); n[$2] += $4 } END { for (f in n) print f, n[f] }' out | LC_ALL=C sort >ours
	LC_ALL=C join theirs ours | grep -v '^entry_' >both
	same '' "$(awk '$2 != $3' both)"
	[ $((2 * $(wc -l <both))) -gt "$(wc -l <ours)" ]
	bolt_accepts 22 "$DEMO/linked.vmlinux" out
}
