#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `kprof convert` on a kernel: which lines come of which branches.

load ../support/common
load ../support/recorded

# convert LINE...: from a recording with these lines to the profile "out" and the summary "json".
convert() {
	record perf.data '' "$@"
	kprof convert "$VMLINUX" -p perf.data -o out --json >json
}

@test "a slid recording gives taken branches, calls and fall-throughs" {
	convert "$LOOP"
	profile_is out "${LOOP_LINES[@]}"
	counts_are json used=6 user_space=1
	same "$SLIDE build-id 1" "$(jq -r '.inputs[0] | "\(.slide) \(.evidence) \(.samples)"' json)"
	same "$(build_id "$VMLINUX") 6.12.0-test helper/1 looper" \
		"$(jq -r '.build_id, .release, .functions[].name' out.meta | xargs)"

	run -0 kprof convert "$VMLINUX" -p perf.data -o out
	says 'samples, build-id matches'
	says '85.71%  used'
}

@test "locals of one name are numbered as BOLT numbers them" {
	convert 'sample @looper @pointer/@second_helper' 'times 2 sample @looper @pointer/@helper'
	same '1 helper/1 0 0 2,1 helper/2 0 0 1' "$(cut -d ' ' -f 4- out | paste -sd ,)"
}

@test "a static key is a two-way branch, and a lock prefix an instruction" {
	convert 'times 2 sample @looper @pointer/@keyed @key/@key_on @key_back/@key_join @key_join/@indirect_done' \
		'times 5 sample @looper @pointer/@keyed @key_join/@indirect_done'
	profile_is out '@pointer @keyed 0 7' '@key @key_on 0 2' '@key_back @key_join 0 2' \
		'@key @key_off 0 5' '@key_off+1 @key_join 0 5'
}

@test "return thunks give no line, patched or not, unless the return is conditional" {
	convert 'sample @looper @call/@helper @helper_done/@__x86_return_thunk @__x86_return_thunk/@tail' \
		'sample @looper @call/@helper @early/@tail'
	profile_is out '@call @helper 0 2' '@early @late 0 1' '@early @__x86_return_thunk 0 1'
	counts_are json used=5
	same '__x86_return_thunk helper/1 looper' "$(jq -r '.functions[].name' out.meta | xargs)"
}

@test "a patched retpoline or static call counts for the instruction in the file" {
	# After an lfence; returning into the padding; and the inverted jump around a tail call.
	convert 'sample @looper @retpoline+3/@padded @padded/@retpoline+2 @maybe/@static_call @static_call/@keyed' \
		'sample @looper @maybe+2/@padded' 'sample @looper @__SCT__hook/@keyed'
	profile_is out '@retpoline @padded 0 1' '@retpoline @resume 0 1' '@maybe @static_call 0 1' \
		'@static_call @keyed 0 1' '@maybe @padded 0 1' '@__SCT__hook @keyed 0 1'
	counts_are json used=6
}

@test "a call through a real retpoline still counts as an entry" {
	convert 'sample @looper @retpoline/@__x86_indirect_thunk_rax @thunk_call/@thunk_inner @thunk_done/@padded'
	profile_is out '@retpoline @__x86_indirect_thunk_rax 0 1' '@thunk_done @padded 0 1'
	counts_are json used=3
}

@test "a call into the callee's padding is a call of the callee" {
	convert 'sample @looper @pointer/@__pfx_padded+7 @padded/@indirect_done'
	profile_is out '@pointer @padded 0 1'
}

@test "so is a call into padding that has no symbol" {
	convert 'sample @looper @pointer/@padded+24 @untyped/@indirect_done'
	profile_is out '@pointer @untyped 0 1'
}

@test "ftrace and alternatives give no line from an instruction that is no branch" {
	convert 'sample @looper @pointer/@altered @ftrace/@padded @padded/@alternative @alternative+1/@altered_done'
	profile_is out '@pointer @altered 0 1' '0 [unknown] 0 @padded 0 1'
	counts_are json used=2 patched=2
}

@test "a feature test is a two-way branch, and a fixup starts a block" {
	need llvm-bolt-19 llvm-bolt-22
	convert 'sample @looper @pointer/@featured @feature_yes/@padded @padded/@feature_no @fixup/@indirect_done' \
		'times 2 sample @looper @feature/@feature_no @fixup/@indirect_done'
	profile_is out '@pointer @featured 0 1' '@feature @feature_yes 0 1' '@feature_yes @feature_no 0 1' \
		'@feature @feature_no 0 2' '@feature_no @fixup 0 3' '@feature_yes @padded 0 1'
	counts_are json used=8
	bolt_accepts 19 "$VMLINUX" out
	bolt_accepts 22 "$VMLINUX" out
}

@test "a kCFI check is passed in the same way under kCFI, FineIBT and cfi=off" {
	for check in @check_passes/@checked_call '' @check/@checked_call; do
		convert "sample @looper @pointer/@checked $check @checked_call/@padded"
		profile_is out '@pointer @checked 0 1' '@check_passes @checked_call 0 1' '@checked_call @padded 0 1'
	done
}

@test "a function with a cold part keeps its edges, and where that part rejoins starts a block" {
	convert 'sample @looper @pointer/@parted @rejoin/@indirect_done' \
		'times 2 sample @looper @to_cold/@cold @cold/@rejoin @rejoin/@indirect_done'
	profile_is out '@pointer @parted 0 1' '@to_cold @before_rejoin 0 1' '@before_rejoin @rejoin 0 1' \
		'@to_cold @cold 0 2' '@cold @rejoin 0 2'
}

@test "an interrupt gives no line, even at a branch, and the runs around it count" {
	convert 'sample @looper @again/@head @call/@asm_sysvec_timer @iret/@call @call/@helper' \
		'sample @looper @pointer/@asm_sysvec_timer @iret/@looper'
	profile_is out '@again @head 0 1' '@skip @call 0 1' '@call @helper 0 1'
	counts_are json used=2 interrupt=4
}

@test "every branch outside the kernel's image is accounted for" {
	convert 'module [ext4] 0xffffffffc0100000 0x4000' 'bpf bpf_prog_1 0xffffffffc0200000 0x100' \
		'sample @looper 0x401000/0x401100 0x401200/@looper @call/@helper' \
		'times 3 sample @looper @pointer/0xffffffffc0100000 0xffffffffc0100010/@padded' \
		'times 4 sample @looper 0xffffffffc0200010/@indirect_done' \
		'times 5 sample @looper 0xffffffffc0300000/0xffffffffc0300010' \
		'guest 1' 'sample @looper @call/@helper'
	counts_are json used=1 user_space=2 module=6 bpf=4 unknown=5 filtered=1
	profile_is out '0 [unknown] 0 @looper 0 1' '@before_head @head 0 1' '@skip @call 0 1' '@call @helper 0 1' \
		'@pointer 0 [unknown] 0 0 3' '0 [unknown] 0 @padded 0 3'
}

@test "hot modules are listed, with their compressed files" {
	need xz zstd
	local name directory=root/lib/modules/6.12.0-test
	mkdir -p $directory/{kernel,updates}
	for name in nf-nat:6.12.0-test xfs:6.12.0-test old:6.12.0; do
		printf '.section .modinfo, "a"\n.asciz "vermagic=%s SMP"\n' "${name#*:}" | as -o "$directory/kernel/${name%:*}.ko"
	done
	cp $directory/kernel/nf-nat.ko $directory/updates
	xz --check=crc32 $directory/{kernel,updates}/nf-nat.ko
	zstd -q --rm $directory/kernel/xfs.ko
	record perf.data '' "$LOOP" 'module [nf_nat] 0xffffffffc0100000 0x1000' \
		'module /lib/modules/6.12.0-test/kernel/xfs.ko.zst 0xffffffffc0101000 0x1000' \
		'module [old] 0xffffffffc0102000 0x1000' 'module [idle] 0xffffffffc0103000 0x1000' \
		'times 2 sample 0 0xffffffffc0100000/0xffffffffc0100010' \
		'times 3 sample 0 0xffffffffc0101000/0xffffffffc0100010' 'sample 0 0xffffffffc0102000/0xffffffffc0102010'

	kprof convert "$VMLINUX" -p perf.data -o out --root "$PWD/root" --json >json
	same "xfs 3 $PWD/$directory/kernel/xfs.ko.zst nf_nat 2 $PWD/$directory/updates/nf-nat.ko.xz old 1 null" \
		"$(jq -r '.modules[] | .name, .count, .path' json | xargs)"
	run -0 kprof convert "$VMLINUX" -p perf.data -o out
	says '--modules DIR makes theirs too'
	run -2 kprof convert $directory/kernel/old.ko -p perf.data -o out
	says 'is an object file, not a module'
}

@test "a function that does not decode is skipped and named" {
	convert "$LOOP" 'sample @looper @pointer/@garbled @garbled_call/@padded'
	profile_is out "${LOOP_LINES[@]}" '@pointer @garbled 0 1' '0 [unknown] 0 @padded 0 1'
	same garbled "$(jq -r '.undecoded_functions[]' json)"
	run -0 kprof convert "$VMLINUX" -p perf.data -o out
	says 'skipped garbled'
}

@test "a duplicated newest entry counts once, and a loop that repeats counts each time" {
	convert 'sample @looper @skip/@tail @skip/@tail' 'sample @looper @pointer/@keyed @pointer/@keyed' \
		'sample @looper @again/@head @again/@head'
	profile_is out '@skip @tail 0 1' '@pointer @keyed 0 1' '@again @head 0 2' '@skip @call 0 1' '@call @tail 0 1'
	counts_are json used=4 invalid=2
}

@test "empty, speculative and backward entries make no runs of their own" {
	convert 'sample @looper 0/0 0/0 @again/@head 0/0 @call/@helper' 'sample @looper' \
		'sample @looper @call/@helper/0 @skip/@tail/0x1000000 @helper_done/@tail/0x2000000 @skip/@tail/0'
	profile_is out '@again @head 0 1' '@call @helper 0 2' '@early @late 0 1' '@skip @tail 0 1'
	counts_are json used=5 invalid=4
	same '1 2' "$(jq -j '.runs_used, " ", .runs' json)"
}

@test "llvm-bolt takes every kind of line, and would notice a bad one" {
	need llvm-bolt-19 llvm-bolt-22
	convert "times 9 $LOOP" 'sample @looper @pointer/@keyed @key/@key_on @key_back/@key_join @key_join/@indirect_done' \
		'sample @looper @pointer/@keyed @key_join/@indirect_done' 'sample @looper @call/@helper @early/@tail' \
		'sample @looper @retpoline+3/@padded @padded/@retpoline+2 @maybe/@static_call @static_call/@keyed' \
		'sample @looper @head/@asm_sysvec_timer @iret/@head' 'sample @looper @head/@padded @pointer/@second_helper'
	counts_are json used=67 user_space=9 interrupt=2 mismatched=1
	bolt_accepts 19 "$VMLINUX" out
	bolt_accepts 22 "$VMLINUX" out
	expand place <<<'@head @asm_sysvec_timer 0 1' >>out
	run -1 bolt_accepts 22 "$VMLINUX" out
}

@test "perf2bolt finds the same edges in plain code" {
	need perf perf2bolt-22
	SLIDE=0 convert "times 3 $LOOP" 'sample @looper @pointer/@keyed @key_join/@indirect_done'
	"$(dirname "$(realpath "$(command -v llvm-bolt-22)")")/perf2bolt" "$VMLINUX" -p perf.data -o theirs
	diff <(awk '$2 == $5' out | sort) <(awk '$2 == $5' theirs | sort)
	same 8 "$(awk '$2 == $5' out | wc -l)"
}

@test "plain samples make a no_lbr profile, of one event" {
	local fields=fields=0x1c7
	record perf.data "event cache-misses config=3 $fields;event cpu_core/cycles:P/ $fields;event cpu_atom/cycles/ $fields" \
		'times 4 sample @head' 'use 1' 'times 2 sample @skip' 'sample 0x401000' 'use 2' 'sample @skip' 'sample @retpoline+2'
	run -0 kprof convert "$VMLINUX" -p perf.data -o out
	says 'has no branch stacks'
	says 'leaving out those of cache-misses'
	profile_is out 'no_lbr cycles' '@skip 3' '@retpoline 1'
	need llvm-bolt-22
	bolt_accepts 22 "$VMLINUX" out
}

@test "call stacks and filtered stacks are no history, but their samples can be used" {
	record perf.data 'event cycles branches=0xc801' "$LOOP"
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says '--call-graph lbr'
	record perf.data 'event cycles branches=0x12' "$LOOP"
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says 'only some kinds of branch'
	[ ! -e out ]
	kprof convert "$VMLINUX" -p perf.data -o out --no-lbr
	profile_is out 'no_lbr cycles' '@done 1'
}

@test "an empty result is refused with the reason, and the old output stays" {
	echo old >out
	record perf.data '' 'sample 0x401000 0x401000/0x401100'
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says '100%: user space'
	record perf.data '' 'sample @looper'
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says 'holds no branches'
	record perf.data ''
	run -1 kprof convert "$VMLINUX" -p perf.data -o out
	says 'holds no samples'
	same old "$(cat out)"
	[ ! -e out.meta ]
}

@test "recordings of several boots give the sum of separate runs" {
	record 1.data '' "times 2 $LOOP"
	SLIDE=0x3f000000 record 2.data '' "$LOOP" 'sample @looper @pointer/@keyed'
	kprof convert "$VMLINUX" -p 1.data -o 1.fdata
	kprof convert "$VMLINUX" -p 2.data -o 2.fdata
	kprof merge -o sum 1.fdata 2.fdata
	kprof convert "$VMLINUX" -p 1.data 2.data -o both
	cmp sum both
	cmp sum.meta both.meta
	grep -x "$(expand place <<<'@skip @tail 0 6')" both

	record plain.data 'event cycles fields=7' 'sample @head'
	run -1 kprof convert "$VMLINUX" -p 1.data -p plain.data -o both
	says 'only one of them has branch stacks'
}

@test "perf2bolt's option names work, and what is missing is refused by name" {
	record perf.data '' 'pid 5' "$LOOP" 'pid 6' 'times 2 sample @head @pointer/@keyed'
	kprof convert -p perf.data -o out "$VMLINUX" --pid 5
	profile_is out "${LOOP_LINES[@]}"
	kprof convert -perfdata=perf.data -o=out -max-samples=1 -ignore-build-id=false -aggregate-only \
		--profile-format=fdata -v=1 -j2 "$VMLINUX"
	profile_is out "${LOOP_LINES[@]}"
	for option in -nl --nl -ba --basic-events=true; do
		kprof convert "$VMLINUX" -p=perf.data -o - -pid=6 $option >out
		profile_is out 'no_lbr cycles' '@head 2'
	done
	run -2 kprof convert "$VMLINUX" -p perf.data -o out -w out.yaml
	says '-w is not supported'
	run -2 kprof convert "$VMLINUX" -p perf.data -o out --profile-format=yaml
	says 'llvm-bolt BINARY'
	run -2 kprof convert "$VMLINUX" -p perf.data -o out --itrace=i1000
	says 'perf inject'
	run -2 kprof convert "$VMLINUX" -p perf.data -o out --colour
	says 'unknown option --colour'
}

@test "pre-aggregated text converts, however it was saved" {
	printf '%s\n' 'B @again @head 7 2' 'F @head @call 5' 'f @tail @done 3' "T @call $(build_id "$VMLINUX"):@helper @helper_done 4" \
		'B 0123abcd:@call @helper 1 0' 'R @helper_done @tail ffffffffffffffff 9' | SLIDE=0 expand address | sed 's/0x//g' >text
	kprof convert "$VMLINUX" --pa -p text -o out
	profile_is out '@again @head 2 7' '@skip @call 0 5' '@call @tail 0 3' '@again @done 0 3' '@call @helper 0 4' \
		'@early @late 0 4' '0 [unknown] 0 @helper 0 1'
	{ printf '\xef\xbb\xbf' && sed 's/$/\r\n\r/' text | head -c -4; } | kprof convert "$VMLINUX" -pa -p - -o saved
	cmp out saved

	expand address <<<$'E cycles\nS @head 3' >text
	kprof convert "$VMLINUX" --pa -p text --slide "$SLIDE" -o out
	profile_is out 'no_lbr cycles' '@head 3'
	echo 'B 10 20 many 0' >>text
	run -2 kprof convert "$VMLINUX" --pa -p text -o out
	says "text: line 3: expected a count, found 'many'"
}

@test "every form of a pre-aggregated trace gives what its older spelling does" {
	local new old
	from() {
		tr ';' '\n' <<<"$1" | SLIDE=0 expand address | sed 's/0x//g' >text
		kprof convert "$VMLINUX" --pa -p text -o "$2"
	}
	while IFS='|' read -r new old; do
		from "$new" new
		from "$old" old
		diff old new
	done <<-END
		T @again @head -1 7 2|B @again @head 7 2
		T -1 @head @call 5|F @head @call 5
		T ffffffffffffffff @head @call 5|F @head @call 5
		T -2 @helper @helper_done 4|f @helper @helper_done 4
		R -3 @tail @done 3|r @tail @done 3
		T @again @head @call 7 2|B @again @head 7 2;F @head @call 7
		T X:1234 @helper @helper_done 4|T 1234 @helper @helper_done 4
		E cycles;S @head 3;E misses;S @head 9;E cycles;S @head 1|E cycles;S @head 4
	END
}

@test "of the symbols at one address, the function gives the name and not a section's marker" {
	local marker
	for marker in __softirqentry_text_end __start_rodata_text; do
		printf '%s\n' ".globl $marker, thunk" "$marker:" 'thunk: nop' ret '.size thunk, 2' >marked.s
		cc -nostdlib -static -Wl,-e,thunk marked.s -o marked
		echo "S $(nm marked | awk '$3 == "thunk" { print $1 }') 3" >text
		kprof convert marked --pa -p text -o out
		same '1 thunk 0 3' "$(tail -n 1 out)"
		same thunk "$(kprof report marked --profile out --json | jq -r '.functions[0].name')"
	done
}

@test "the output never replaces an input" {
	record perf.data '' "$LOOP"
	record directory threads 'thread 0' "$LOOP"
	cp "$VMLINUX" kernel.meta
	ln -s perf.data link
	sha1sum perf.data directory/* kernel.meta >sums
	for output in perf.data link kernel kernel.meta directory/data directory/data.0; do
		run -2 kprof convert kernel.meta -p perf.data -p directory -o $output
		says 'would replace the input'
	done
	sha1sum -c sums
}

@test "a full disk or a kill leaves the old output intact" {
	record perf.data '' "$LOOP"
	echo old >out
	run -2 kprof convert "$VMLINUX" -p perf.data -o /dev/full
	says 'No space left'
	# With no space at all, a write fails; unless the signal for that is ignored, it kills.
	run -2 bash -c 'trap "" XFSZ; ulimit -f 0; "$@" 2>&1 | cat; exit "${PIPESTATUS[0]}"' - \
		"$KPROF" convert "$VMLINUX" -p perf.data -o out
	run -153 bash -c 'ulimit -f 0 -c 0; exec "$@"' - "$KPROF" convert "$VMLINUX" -p perf.data -o out
	same old "$(cat out)"
	same 'out perf.data' "$(echo *)"
}

@test "a recording that went through perf inject --aslr gives the same profile and report" {
	record plain '' "$LOOP"
	text=$(expand address <<<@_text)
	remap() {
		local line
		while read -r line; do
			while [[ $line =~ 0xffffffff[0-9a-f]{8} ]]; do
				line=${line//${BASH_REMATCH[0]}/$(printf %#x $((BASH_REMATCH[0] - text + 0xffff800010000000)))}
			done
			echo "$line"
		done
	}
	printf '%s\n' "build-id [kernel.kallsyms] $(build_id "$VMLINUX")" 'kernel _text @_text' \
		'module [xfs] 0xffffffff90000000 0x1000' "$LOOP" 'sample @done 0xffffffff90000010/0xffffffff90000020' |
		expand address | remap | "$TOOLS/make-recording" hidden
	kprof convert "$VMLINUX" -p hidden -o out --json >json
	profile_is out "${LOOP_LINES[@]}"
	same 'xfs 1' "$(jq -r '.modules[] | "\(.name) \(.count)"' json)"
	functions() {
		kprof report "$VMLINUX" -p "$1" --object vmlinux --json | jq -c '[.functions[] | [.name, .count]]'
	}
	same "$(functions plain)" "$(functions hidden)"
}

@test "stacks that ran on into AMD's NMI handler are recognised, and another handler is not" {
	for handler in amd_pmu_v2_handle_irq intel_pmu_handle_irq; do
		objcopy --redefine-sym looper=nmi_handle --redefine-sym helper=$handler "$VMLINUX" $handler
	done
	record in '' "$LOOP"
	for command in 'convert -o out' report; do
		# shellcheck disable=SC2086
		run -0 kprof $command amd_pmu_v2_handle_irq -p in
		says "100% of the kernel's branches are in the NMI handler"
		# shellcheck disable=SC2086
		run -0 kprof $command intel_pmu_handle_irq -p in
		[[ $output != *NMI* ]]
	done
}

@test "--pid 0 is every process and --pid idle the idle task, for convert and report alike" {
	record in '' 'pid 0' "$LOOP" 'pid 7' "times 2 $LOOP"
	for pair in 0:21 idle:7 7:14; do
		same "${pair#*:}" "$(kprof convert "$VMLINUX" -p in -o out --pid "${pair%:*}" --json | jq '.total - .counts.filtered')"
		same "${pair#*:}" "$(kprof report "$VMLINUX" -p in --pid "${pair%:*}" --json | jq .input.total)"
	done
}
