#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof boot` on the demo's kernel, healthy and made to fail in each way.

load ../support/common
load ../support/demo

setup_file() {
	[ -e "$DEMO/baseline.bzImage" ] || return 0
	cp "$ROOT"/tests/fixtures/trouble/* "$BATS_FILE_TMPDIR"
	env -i PATH="$PATH" make -s -j2 -C "$DEMO/build" M="$BATS_FILE_TMPDIR" modules
}

setup() {
	need_demo baseline.bzImage
	need qemu-system-x86_64
	cd "$BATS_TEST_TMPDIR" || return
	cause=/sys/module/trouble/parameters/cause
}

# fails SCRIPT [OPTION...]: the test fails when the guest runs SCRIPT.
fails() {
	run -1 --separate-stderr kprof boot "$DEMO/baseline.bzImage" --json \
		--module "$BATS_FILE_TMPDIR/trouble.ko" "${@:2}" -- sh -c "$1"
	same false "$(jq .ok <<<"$output")"
}

problems() {
	jq -r '[.boots[0].problems[].kind] | join(" ")' <<<"$output"
}

@test "a healthy kernel passes every step, whatever words are on its console, and equals itself" {
	run -0 kprof boot "$DEMO/baseline.bzImage" "$DEMO/baseline.bzImage" --log console \
		--module "$BATS_FILE_TMPDIR/trouble.ko" -- sh -c "echo words >$cause
		sleep 0.2
		echo '<4>WARNING: CPU: 0 PID: 1 at a.c:1 f+0x0/0x1' >/dev/kmsg
		echo '<0>Kernel panic - not syncing: said by a program' >/dev/kmsg"
	same 2 "$(grep -c 'WARNING: only a word' console)"
	same 2 "$(grep -c 'WARNING: CPU: 0 PID: 1 at' console)"
	for step in kaslr module workload ftrace events unwind kprobes console; do
		same 2 "$(grep -cE "^  $step +ok " <<<"$output")"
	done
	says 'Emulator counts'
	for count in instructions 'taken branches' 'modelled L1i misses'; do
		grep -E "^  $count +([1-9][0-9]+) +\\1 +\\+0.0%" <<<"$output"
	done
	# The module's leftover work, 100 million instructions, is not the workload's.
	[ "$(awk '$1 == "instructions" { print $2 }' <<<"$output")" -lt 10000000 ]
}

@test "a WARN fails, and so does nokaslr" {
	fails "echo warn >$cause" --append nokaslr
	same 'warn kaslr' "$(problems)"
	same 0x0 "$(jq -r '.boots[0].slide' <<<"$output")"
	says 'console: WARNING: CPU: '
	says 'console: Call Trace:'
}

@test "a WARN fails on a silenced console too, and steps that cannot run say so" {
	fails "echo N >/sys/module/printk/parameters/ignore_loglevel
		echo 0 >/proc/sys/kernel/printk
		echo warn >$cause
		umount /sys/kernel/tracing"
	same warn "$(problems)"
	says 'tainted by a WARN'
	same 'skipped skipped ok' \
		"$(jq -r '.boots[0].steps | [.ftrace, .events, .unwind | .status] | join(" ")' <<<"$output")"
}

@test "a console that the command line silences fails" {
	fails true --append 'printk.ignore_loglevel=0 loglevel=0' --skip ftrace,events,unwind,kprobes,counts
	same console "$(problems)"
}

@test "an oops fails" {
	fails "echo oops >$cause"
	same 'oops panic' "$(problems)"
	says 'BUG: kernel NULL pointer dereference'
}

@test "a panic fails, and a module is found in the build tree" {
	mkdir -p arch/x86/boot
	cp "$DEMO/baseline.bzImage" arch/x86/boot/bzImage
	ln -s "$DEMO"/build/{modules.order,fs} .
	run -1 kprof boot arch/x86/boot/bzImage -- sh -c 'echo c >/proc/sysrq-trigger'
	says 'panic     failed   Kernel panic - not syncing: sysrq triggered crash'
	says 'workload  unfinished'
	says 'module    ok       loaded minix.ko'
}

@test "a silent reset fails, and having no module is said" {
	cp "$DEMO/baseline.bzImage" .
	run -1 kprof boot baseline.bzImage -- sh -c 'echo b >/proc/sysrq-trigger'
	says 'the guest reset or switched off in the workload step'
	says 'module    skipped  no module was given'
}

@test "a hang fails" {
	fails "echo hang >$cause" --timeout 8
	same hang "$(problems)"
}
