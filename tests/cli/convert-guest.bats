#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# What real perf records inside a KASLR guest of the demo's kernel.

load common
load demo
load recorded

@test "cpu-clock samples become a no_lbr profile that agrees with the guest's own symbols" {
	need_demo baseline.bzImage linked.vmlinux
	need qemu-system-x86_64 perf llvm-bolt-22
	# Only the workload's output leaves the guest.
	cat >workload <<-'EOF'
		#!/bin/sh
		perf record -q -N -a -e cpu-clock -F 20000 -o /tmp/perf.data -- dd if=/dev/zero of=/tmp/zeros count=30000
		perf script -i /tmp/perf.data -F ip,sym | grep -c '^ *ffff.* vfs_write$' | sed 's/^/count: /'
		gzip -c /tmp/perf.data | base64 | sed 's/^/data: /'
	EOF
	chmod +x workload
	kprof record --vm "$DEMO/baseline.bzImage" -o unused --period 1000003 --seed 1 --json -- ./workload >guest.json 2>log
	sed -n 's/.* data: //p' log | base64 -d | gzip -d >perf.data

	kprof convert "$DEMO/linked.vmlinux" -p perf.data -o out --json >json
	same 'no_lbr cpu-clock' "$(head -n 1 out)"
	same "$(jq -r .slide guest.json) build-id 0" "$(jq -j '.inputs[0].slide, " ", .inputs[0].evidence, " ", .counts.mismatched' json)"
	same "$(sed -n 's/.* count: //p' log)" "$(awk '$2 == "vfs_write" { sum += $4 } END { print sum }' out)"
	bolt_accepts 22 "$DEMO/linked.vmlinux" out
}
