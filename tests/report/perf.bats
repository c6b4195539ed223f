#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Reports on what really ran, held against perf and the emulator.

load ../support/common
load ../support/demo
load ../support/reports
load ../support/perf

@test "a KASLR guest with a busy module: every function has perf's count" {
	need_demo baseline.bzImage linked.vmlinux
	need qemu-system-x86_64 perf
	record_guest "$KPROF" "$ROOT" "$DEMO/build" "$DEMO/baseline.bzImage" 60000
	kprof report "$DEMO/linked.vmlinux" -p guest.data --search busy.ko --json >json
	same "$(jq -r .slide guest.json)" "$(values .input.slide)"
	[ "$(values .input.slide)" != 0x0 ]
	[ "$(same_counts guest.txt '[kernel.kallsyms]' json vmlinux "$DEMO/linked.vmlinux")" -gt 10 ]
	[ "$(same_counts guest.txt '[busy]' json '[busy]' busy.ko)" -ge 2 ]
	same "$(awk '{ sum += $1 } END { print sum }' guest.txt)" "$(values .input.total)"

	run -0 kprof annotate busy.ko -p guest.data busy_often
	says '[static key busy_key to +0x'
	says 'inlined stir module/busy.c:'
}

@test "a program that forks, executes and loads a library: perf's counts, and its call chains" {
	need perf
	gcc -O2 -fno-omit-frame-pointer -fPIC -c "$ROOT/tests/fixtures/recorded/program.c"
	gcc -shared -Wl,-Bsymbolic program.o -o libwork.so
	gcc -pie program.o -o program
	perf record -q -N -g -e cpu-clock:u -F 5000 -o perf.data ./program ./libwork.so spin ||
		skip 'this system does not allow perf to record'
	perf report -i perf.data "${PERF_COUNTS[@]}" >perf.txt
	kprof report program -p perf.data --json >json
	for object in program libwork.so; do
		[ "$(same_counts perf.txt $object json $object $object)" -ge 2 ]
	done
	kprof callgraph -p perf.data --json >json
	same stacks "$(values .weights)"
	jq -e '.nodes as $nodes | any(.edges[]; $nodes[.from].name == "main" and $nodes[.to].object == "libwork.so")' json
}

@test "a call through the PLT leads to the library's function" {
	gcc -O2 -fPIC -shared "$ROOT/tests/fixtures/recorded/program.c" -o libwork.so
	cat >caller.c <<-'EOF'
		#include <signal.h>
		unsigned int work(unsigned int rounds);
		int main(void) { raise(SIGTRAP); for (int i = 0; i < 50; i++) work(1); return 0; }
	EOF
	for flags in -fcf-protection=none '-fcf-protection -Wl,-z,ibtplt'; do
		# shellcheck disable=SC2086
		gcc -O1 $flags -Wl,-z,now caller.c ./libwork.so -o caller
		trace_branches 100000 ./caller
		"$BUILD/tests/tools/make-recording" perf.data <script
		run -0 kprof annotate caller -p perf.data main
		grep -E 'callq? +work@plt +-> work 100%' <<<"$output"
	done
}

@test "the computed fall in taken branches is the one that the emulator counts" {
	need_demo linked.vmlinux optimized.vmlinux perf.data comparison.txt
	kprof report "$DEMO/linked.vmlinux" -p "$DEMO/perf.data" --optimized "$DEMO/optimized.vmlinux" --top 1 --json >json
	counted=$(awk '/taken branches/ { print $4 / $3 }' "$DEMO/comparison.txt")
	jq -e --argjson counted "$counted" \
		'.optimized | $counted < 0.95 and (.after.taken_branches / .before.taken_branches - $counted | fabs) < 0.02' json
}
