#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016,SC2154

load ../support/common
load ../support/recorded
load ../support/reports

# arrows ARGUMENT...: the graph's edges, the heaviest first.
arrows() {
	kprof callgraph "$VMLINUX" "$@" --json >json
	values '.nodes as $nodes | .edges[] | "\($nodes[.from].name)>\($nodes[.to].name)=\(.count)"'
}

# through SITE CALLEE: a sample of a call through the retpoline and the return thunk.
through() {
	echo "sample @$2 @$1/@__x86_indirect_thunk_rax @thunk_call/@thunk_inner" \
		"@thunk_done/@__x86_return_thunk @__x86_return_thunk/@$2"
}

@test "calls lead through retpolines and trampolines to the callee; returns and interrupts are none" {
	record perf.data '' "times 9 $(through retpoline looper)" "times 8 $(through retpoline keyed)" \
		'times 7 sample @padded @static_call/@__SCT__hook @__SCT__hook/@padded' \
		'times 6 sample @altered @pointer/0xffffffffc0500000 0xffffffffc0500000/@altered' \
		'times 5 sample @padded @garbled_call/@__pfx_padded+4' \
		'times 4 sample @looper 0x401000/@looper' \
		'sample @tail @helper_done/@__x86_return_thunk @__x86_return_thunk/@tail @head/@asm_sysvec_timer' \
		'sample @rejoin @to_cold/@cold @cold/@rejoin'
	same 'indirect>looper=9 indirect>keyed=8 indirect>padded=7 indirect>altered=6 garbled>padded=5 [user space]>looper=4' \
		"$(arrows -p perf.data)"
}

@test "a call into a BPF program is a call, though the program has no size" {
	record perf.data '' 'bpf bpf_prog_1_f 0xffffffffc0200000 64' 'sample @looper @pointer/0xffffffffc0200000'
	same 'indirect>bpf_prog_1_f=1' "$(arrows -p perf.data)"
}

@test "a profile's thunks are joined where they have one caller or one callee, and otherwise say so" {
	record perf.data '' "times 9 $(through retpoline looper)" "times 8 $(through retpoline keyed)" \
		'times 7 sample @padded @static_call/@__SCT__hook @__SCT__hook/@padded'
	kprof convert "$VMLINUX" -p perf.data -o profile
	same 'indirect>looper=9 indirect>keyed=8 indirect>padded=7' "$(arrows --profile profile)"
	echo '1 garbled 1 1 __x86_indirect_thunk_rax 0 0 2' | cat profile - >wider
	same 'indirect>indirect calls=17 indirect calls>looper=9 indirect calls>keyed=8 indirect>padded=7 garbled>indirect calls=2' \
		"$(arrows --profile wider 2>log)"
	grep -q 'its recording does' log
}

@test "the graph is cut to the heaviest calls, or to those around one function" {
	record perf.data '' 'times 9 sample @looper @filler1/@filler2' 'times 8 sample @looper @filler2/@filler3' \
		'times 7 sample @looper @filler3/@filler4' 'times 6 sample @looper @filler4/@filler5' \
		'times 5 sample @looper @filler5/@filler6' 'times 4 sample @looper @filler2/@filler7'
	same 'filler1>filler2=9 filler2>filler3=8' "$(arrows -p perf.data --top 3)"
	same 39 "$(values .total)"
	same 'filler3>filler4=7 filler4>filler5=6' "$(arrows -p perf.data filler4 --depth 1)"
	same 'filler2>filler3=8 filler3>filler4=7 filler4>filler5=6 filler5>filler6=5' "$(arrows -p perf.data -f filler4)"
	same filler4 "$(values '.nodes[] | select(.centre).name')"
	run -1 kprof callgraph "$VMLINUX" -p perf.data filler9
	run -2 kprof callgraph "$VMLINUX" -p perf.data --depth 1
}

@test "plain samples give guessed calls, and say so" {
	record perf.data 'event cpu-clock fields=7' 'times 2 sample @call' 'times 5 sample @helper'
	same 'looper>helper=5' "$(arrows -p perf.data 2>log)"
	same guessed "$(values .weights)"
	grep -q 'guessed from the code' log
}

@test "dot renders the graph, and shows a hostile name as it is" {
	need dot
	hostile_kernel
	kprof callgraph hostile -p hostile.data -o calls.dot
	run -0 --separate-stderr dot -Tjson calls.dot
	same '' "$stderr"
	echo "$output" >json
	same "$HOSTILE_SHOWN 85.71% helper 14.29%" "$(values '.objects[]._ldraw_[].text // empty')"
	same 10 "$(values '.edges[].label')"
	dot -Tsvg calls.dot >calls.svg
	grep -qF '&lt;/script&gt;' calls.svg
}
