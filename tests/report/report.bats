#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `kprof report` on recordings and profiles whose every count is known.

load ../support/common
load ../support/recorded
load ../support/reports

@test "branch stacks under KASLR: functions, running totals, branches and the footprint" {
	record perf.data '' "times 10 $LOOP"
	kprof report "$VMLINUX" -p perf.data --json >json
	same "branches 70 10 10 $SLIDE" "$(values '.input | .kind, .total, .samples, .mispredicts, .slide')"
	same 'looper 60 10 0 85.7143 helper 10 0 10 100' \
		"$(values '.functions[] | .name, .count, .samples, .calls, .running_percent')"
	same 'looper+0x9 looper+0x10 20' "$(values '.hottest_branches[0] | .from, .to, .count')"
	same 'looper+0x12 looper+0x7 20 10' "$(values '.mispredicted_branches[] | .from, .to, .count, .mispredicts')"
	same '1 1 1' "$(values '.footprint | .cache_lines.all, .pages.p99, .huge_pages.p90')"

	run -0 kprof report "$VMLINUX" -p perf.data
	says "perf.data: 70 branches in 10 samples"
	grep -E '^ +14.29% +100.00% +10 +10 +0 +helper +vmlinux$' <<<"$output"
	grep -E '^ +20 +10 +50.0% +looper\+0x12 +looper\+0x7$' <<<"$output"
}

@test "a profile counts its edges, and its fall-throughs are not taken branches" {
	record perf.data '' "times 10 $LOOP"
	kprof convert "$VMLINUX" -p perf.data -o profile
	kprof report "$VMLINUX" --profile profile --json >json
	same "edges $(awk '{ sum += $8 } END { print sum }' profile)" "$(values '.input | .kind, .total')"
	same 'looper 80 helper 10' "$(values '.functions[] | .name, .count')"
	same '20 20 10' "$(values '.hottest_branches[].count')"

	sed '1s/^/\xef\xbb\xbf/; s/$/\r/' profile >saved
	same "$(jq -c .functions json)" "$(kprof report "$VMLINUX" --profile saved --json | jq -c .functions)"
}

@test "the footprint is the fewest lines and pages that hold 90% and 99%" {
	record perf.data 'event cpu-clock fields=7' 'bpf big 0xffffffffc0200000 0x400000' \
		'times 880 sample @looper' 'times 20 sample @looper+2' 'times 60 sample @padded' \
		'times 30 sample 0xffffffffc0200000' 'times 9 sample 0xffffffffc0201000' 'sample 0xffffffffc0400000'
	kprof report "$VMLINUX" -p perf.data --json >json
	same '1 3 5 1 2 4 1 2 3' "$(values '.footprint[][]')"
}

@test "it says whether the samples are enough, and how many more are needed" {
	record few '' "times 10 $LOOP"
	run -0 kprof report "$VMLINUX" -p few
	factor=$(sed -n 's/.*No: .* Record about \([0-9]*\).* times as much.*/\1/p' <<<"$output")
	record more '' "times $((10 * (factor - 1))) $LOOP"
	record enough '' "times $((10 * (factor + 1))) $LOOP"
	same false "$(kprof report "$VMLINUX" -p more --json | jq .sufficiency.enough)"
	run -0 kprof report "$VMLINUX" -p enough
	says 'Yes: vmlinux has a density of 6'
}

# mixed OUTPUT SETTINGS: plain samples in one of everything.
mixed() {
	record "$1" "event cpu-clock fields=7${2:-}" 'module [gone] 0xffffffffc0100000 0x1000' \
		'bpf bpf_prog_1_first 0xffffffffc0200000 64' 'bpf bpf_prog_2_second 0xffffffffc0200040 64' \
		'pid 5' 'mmap //anon 0x10000 0x1000 0x10000' 'mmap /no/such/libz.so 0x20000 0x1000 0' \
		"mmap $PWD/fifo 0x30000 0x1000 0" 'round' \
		'times 40 sample @looper' 'times 20 sample @second_helper' 'times 9 sample 0xffffffffc0100010' \
		'times 8 sample 0xffffffffc0200000' 'times 7 sample 0xffffffffc0200040' 'times 6 sample 0x10000' \
		'times 4 sample 0x20000' 'times 3 sample 0xffffffffc0300000' 'times 2 sample 0x90000' \
		'pid 6' 'sample @helper' 'guest 1' 'sample @looper'
}

@test "totals by object, and a cause and a remedy for each sample with no function" {
	mixed perf.data
	run -0 --separate-stderr kprof report "$VMLINUX" -p perf.data --json
	says '1 samples are of guests'
	echo "$output" >json
	same 'vmlinux 61 [bpf] 15 [gone] 9 [anonymous] 6 libz.so 4 [kernel space] 3 [user space] 2' \
		"$(values '.objects[] | .name, .count')"
	same 'looper 40 helper 20 bpf_prog_1_first 8 bpf_prog_2_second 7 helper 1' "$(values '.functions[] | .name, .count')"
	same 'no-file 9 anonymous 6 no-file 4 unmapped-kernel 3 unmapped-user 2' "$(values '.unattributed[] | .id, .count')"
	same '100 100' "$(values '.input.total, ([.functions[], .unattributed[] | .count] | add)')"
	run -0 kprof report "$VMLINUX" -p perf.data
	says 'remedy: run `perf inject --jit`'
	while read -r id; do
		grep -qF "\`$id\`" "$ROOT/docs/report.md"
	done < <(sed -n 's/.*\[UNRESOLVED_[A-Z_]*\] = { "\([a-z-]*\)".*/\1/p' "$ROOT/kprof/report/summary.c")
}

@test "filters and --top; shares stay those of the whole" {
	mixed perf.data
	shown() {
		kprof report "$VMLINUX" -p perf.data --json "$@" 2>/dev/null | jq -j '.functions[] | "\(.name)=\(.percent) "'
	}
	same 'looper=40 helper=20 ' "$(shown --top 2)"
	same 'bpf_prog_1_first=8 bpf_prog_2_second=7 ' "$(shown --object bpf)"
	same 'helper=20 bpf_prog_2_second=7 helper=1 ' "$(shown -f helper -f '*second')"
	same 'helper=100 ' "$(shown --pid 6)"
	run -1 kprof report "$VMLINUX" -p perf.data -f loop
	says "no function is named 'loop'"
	run -1 kprof report "$VMLINUX" -p perf.data --object xfs
	says "no object that ran is named 'xfs'"
}

@test "every container and any number of threads give the same report" {
	mixed perf.data
	kprof report "$VMLINUX" -p - -j 1 --json <perf.data >expected
	for form in ';pipe' ';compress 83' ';pipe;compress 81'; do
		mixed other "$form"
		kprof report "$VMLINUX" -p - -j 5 --json < <(cat other) | cmp expected
	done
}

@test "--no-lbr counts the sampled addresses, and of several events the clock counts" {
	record perf.data '' "times 10 $LOOP"
	kprof report "$VMLINUX" -p perf.data --no-lbr --json >json
	same 'samples looper 10' "$(values '.input.kind, (.functions[] | .name, .count)')"
	record two 'event faults fields=65543 ids=1;event cpu-clock fields=65543 ids=1' 'sample @looper' 'use 1' 'sample @keyed'
	kprof report "$VMLINUX" -p two --json >json
	same 'cpu-clock keyed' "$(values '.input.event, .functions[].name')"
}

@test "two inputs: their overlap and the largest changes, also across builds" {
	record first 'event cpu-clock fields=7' 'times 6 sample @looper' 'times 3 sample @keyed' 'sample @parted'
	record second 'event cpu-clock fields=7' 'times 2 sample @looper' 'times 6 sample @keyed' \
		'times 10 sample @padded' 'times 2 sample @parted.cold'
	kprof report "$VMLINUX" -p first -p second --json >json
	same '50 looper 60 10 padded 0 50' "$(values '.comparison | .overlap_percent, (.shifts[:2][] | .name, .percents[])')"
	run -0 kprof report "$VMLINUX" -p first -p second
	grep -E '^ +60.00% +10.00% +-50.00 +looper ' <<<"$output"

	"$FIXTURE/link-kernel" edition 2
	printf 'no_lbr\n1 looper 0 1\n1 keyed 0 3\n' >profile
	kprof report "$VMLINUX" edition -p first --profile profile --json >json
	same 55 "$(values .comparison.overlap_percent)"

	record loop '' "$LOOP"
	record part '' 'sample @done @skip/@tail'
	kprof report "$VMLINUX" -p loop -p part --json >json
	same '85.7143 33.3333' "$(values '.comparison | .overlap_percent, .branch_overlap_percent')"
}

@test "a profile's functions that are gone or have changed are not attributed" {
	record perf.data '' "$LOOP" 'sample @key @key/@key_on @key_back/@key_join'
	kprof convert "$VMLINUX" -p perf.data -o profile
	objcopy --redefine-sym keyed=renamed "$VMLINUX" other
	poke other $((0x1000 + 0x1c0)) 29c0
	kprof report other --profile profile --json >json
	same 'code-differs 8 not-found 2 helper' "$(values '(.unattributed[] | .id, .count), .functions[].name')"
}

@test "inputs that cannot be used are refused, and none is overwritten" {
	record perf.data '' "$LOOP"
	"$FIXTURE/link-kernel" edition 2
	run -1 kprof report edition -p perf.data
	says 'recorded on another kernel'
	run -0 kprof report edition -p perf.data --ignore-build-id
	run -1 kprof report "$KPROF" -p perf.data
	says 'nothing in it has the name or build-id'
	record empty ''
	run -1 kprof report "$VMLINUX" -p empty
	says 'holds no samples'
	: >profile
	run -1 kprof report "$VMLINUX" --profile profile
	says 'the profile is empty'
	echo '1 other 0 1 other 4 0 1' >profile
	run -1 kprof report "$VMLINUX" --profile profile
	says 'none of its functions matches'
	echo '1 looper 9 1 looper 10 0 9000000000000000000' >profile
	run -2 kprof report "$VMLINUX" --profile profile
	says 'limit of 2^46'
	run -2 kprof report --profile profile
	says 'needs the BINARY'
	run -2 kprof report "$VMLINUX" -p perf.data -p perf.data -p perf.data
	run -2 kprof report "$VMLINUX" -p perf.data --search absent
	cp perf.data kept
	run -2 kprof report "$VMLINUX" -p perf.data --html perf.data
	run -2 kprof callgraph "$VMLINUX" -p perf.data -o perf.data
	says 'would replace the input'
	cmp perf.data kept
}

@test "hostile names stay text on the terminal and in JSON" {
	hostile_kernel
	for command in report annotate callgraph; do
		kprof $command hostile -p hostile.data >text
		grep -qF 'x1b[31m' text
		same 0 "$(LC_ALL=C tr -d '\t\n -~' <text | wc -c)"
		kprof $command hostile -p hostile.data --json >json
		same "$HOSTILE_SHOWN" "$(values '(.functions // .nodes)[0].name')"
	done
}

@test "each public recording adds up, whatever its machine" {
	need_public
	for file in "$PUBLIC"/perf_data_converter/perf.data.{branch-4.14,armv7-3.4,i686-3.4,callgraph-3.8,hybrid_topology}; do
		kprof report -p "$file" --json >json
		jq -e '.input.total > 0 and .input.total == ([.objects[].count] | add)' json
		jq -e '.input.total == ([.functions[], .unattributed[] | .count] | add)' json
	done
}
