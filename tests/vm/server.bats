#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# Exact counts of a server's machine, on the demo's kernel: its devices, the phases, and stopping.

load ../support/common
load ../support/demo

setup() {
	need_demo baseline.bzImage linked.vmlinux kernel.fdata optimized.vmlinux
	need qemu-system-x86_64
	cd "$BATS_TEST_TMPDIR" || return
	ln -s "$DEMO/baseline.bzImage" bzImage
}

record() {
	kprof record --vm bzImage --profile kernel.fdata "$@"
}

# calls FUNCTION [PROFILE]: how often it was entered.
calls() {
	awk -v name="$1" '($5 == name || $5 == name "/1") && $6 == 0 && $2 != $5 { sum += $8 }
		END { print sum + 0 }' "${2:-kernel.fdata}"
}

# A program that makes a system call which nothing else makes, as often as its argument says.
build_counter() {
	gcc -w -static -o count -x c - <<<'int atoi(), getsid();
		int main(int c, char **v) { for (int n = atoi(v[1]); n--;) getsid(0); }'
}

@test "the demo's profile is sufficient, and has each part of the built-in workload" {
	kprof report "$DEMO/linked.vmlinux" --profile "$DEMO/kernel.fdata" --json | jq -e .sufficiency.enough
	for function in virtnet_poll do_epoll_wait io_submit_sqes udp_sendmsg virtio_queue_rq ext4_sync_file \
		jbd2_journal_commit_transaction shrink_folio_list futex_wake cgroup_mkdir load_elf_binary \
		sched_ttwu_pending; do
		[ "$(calls $function "$DEMO/kernel.fdata")" -gt 0 ] || same "calls of $function" none
	done
}

@test "the built-in workload repeats exactly with a seed, through the disk and the network" {
	run -0 --separate-stderr kprof boot bzImage --seed 5 --skip ftrace,events,unwind,kprobes --json
	same "$output" "$(kprof boot bzImage --seed 5 --skip ftrace,events,unwind,kprobes --json)"
}

@test "the built-in workload says what the kernel lacks, and does the rest" {
	run -0 kprof boot bzImage --skip ftrace,events,unwind,kprobes \
		--append 'pci=off nosmp sysctl.kernel.io_uring_disabled=2'
	says 'the kernel lacks VIRTIO_PCI or VIRTIO_NET'
	says '/disk is in memory'
	says 'the kernel lacks CONFIG_IO_URING'
}

@test "the manual's command records nginx under a client's load" {
	PATH=$PATH:/usr/sbin
	need nginx ab
	sed -n '/^```nginx/,/^```$/ { /```/!p }' "$ROOT/docs/vm.md" >nginx.conf
	sed -n '/^kprof record .*nginx/,/^```$/ { /```/!p }' "$ROOT/docs/vm.md" >from-manual
	grep -q '^kprof record' from-manual
	run -0 env PATH="$BUILD:$PATH" sh from-manual
	says 'Failed requests:        0'
	# One for each request: the client's own system calls are not counted, nor is the start-up.
	requests=$(sed -n 's/.*Complete requests: *//p' <<<"$output")
	within=$(($(calls __x64_sys_sendfile64) * 100 / requests))
	[[ $within -ge 99 && $within -le 100 ]]
	same 0 "$(calls __x64_sys_listen)"
	same 0 "$(calls __x64_sys_connect)"
	[ "$(calls virtnet_poll)" -gt 100 ]
}

@test "only what runs between kprof-start and kprof-stop is counted, call for call" {
	build_counter
	record --setup './count 1000' --paused -- sh -c './count 100; kprof-start; ./count 10; kprof-stop
		./count 200; kprof-start; ./count 3'
	same 13 "$(calls __x64_sys_getsid)"
	[ ! -e perf.data ]
	run -1 record --paused -- true
	says 'must run kprof-start'
	run -1 record --setup 'exit 4' -- true
	says '--setup: sh exited with status 4'
}

@test "each CPU runs, and --duration ends a workload that never does" {
	run -0 record --cpus 3 --duration 0.1 --add taskset -- sh -c 'taskset 2 sh -c "sleep 0.01; echo second"
		taskset 4 echo third of $(nproc); while :; do :; done'
	says 'workload: second'
	says 'workload: third of 3'
}

@test "the guest's network leads only to its client" {
	printf '#!/bin/sh\necho "$@" >arguments\n' >qemu
	chmod +x qemu
	run ! record --qemu ./qemu
	same '-nic none -netdev hubport -netdev hubport' "$(grep -oE -- '-(nic|net|netdev) [a-z]+' arguments | xargs)"
}

@test "Ctrl-C and a timeout keep what was recorded, and say so" {
	build_counter
	start=$SECONDS
	# As a terminal does, `timeout` passes the signal on to the whole process group.
	timeout --preserve-status 300 "$KPROF" record --vm bzImage --profile kernel.fdata \
		-- ./count 2000000000 >log 2>&1 3>&- &
	until grep -s 'million taken branches' log; do kill -0 $! && sleep 0.2 || return; done
	kill -INT $!
	wait $!
	grep 'what was recorded until then is kept' log
	[ "$(calls __x64_sys_getsid)" -gt 1000 ]
	# The first guest shows how long this machine takes to reach the workload.
	limit=$((SECONDS - start + 5))
	run -1 record --timeout $limit -o perf.data --period 10007 -- ./count 2000000000
	says "stopped after $limit seconds; what was recorded until then is kept"
	kprof convert "$DEMO/linked.vmlinux" -p perf.data -o sampled
}

@test "a vmlinux of another build stops the run at once, and a missing one before it" {
	run -2 record --vmlinux "$DEMO/optimized.vmlinux" -- sh -c 'while :; do :; done'
	says 'has another build-id than bzImage'
	mkdir -p a/b/c/d
	cp bzImage a/b/c/d
	run -2 kprof record --vm a/b/c/d/bzImage --profile kernel.fdata
	says 'give it with --vmlinux'
	[ ! -e kernel.fdata ]
}
