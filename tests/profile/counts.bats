#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# In every command, counts stay honest and go to the function that earned them.

load ../support/common
load ../support/recorded
load ../support/reports

NOT_TAKEN=0x200000000
WRONG_PATH=0x1000000

# profile NAME LINE...: records NAME.data and converts it.
profile() {
	record "$1.data" '' "${@:2}"
	kprof convert "$VMLINUX" -p "$1.data" -o "$1" --json >json
}

# verdict PROFILE [BINARY]: whether it is enough, and its density.
verdict() {
	kprof report "${2:-$VMLINUX}" --profile "$1" --json |
		jq -r '.sufficiency | "\(.enough) \(.density * 100 | round)"'
}

@test "a total above 2^63 - 1 is never written or used, and can be scaled down" {
	printf '1 looper %d 1 looper 10 0 4\n' 1 2 3 4 5 6 7 8 >light
	run -2 kprof merge -o sum --weighted-input 1000000000000000000,light
	says 'add up to more than 2^63 - 1'
	[ ! -e sum ]
	sed 's/4$/4000000000000000000/' light >heavy
	kprof merge -o sum --normalize=8000 heavy --json >json
	same '8000 true' "$(values '.total, .inputs[0].total == 32e18')"
	same 1000 "$(cut -d ' ' -f 8 sum | uniq)"

	"$ROOT/tests/fixtures/kernel/build" kernel
	for command in 'optimize -o out' 'retarget -o out' check; do
		# shellcheck disable=SC2086
		run -2 kprof $command kernel --profile heavy
		says 'heavy: its counts add up to more than 2^63 - 1'
	done
}

@test "pre-aggregated counts cannot wrap, over several inputs or along one run" {
	SLIDE=0 expand address <<<$'B @again @head 1 0\nB 0x401000 0x401010 4000000000000000000 0' | tee a b >c
	kprof convert "$VMLINUX" --pa -p a b -o out
	run -2 kprof convert "$VMLINUX" --pa -p a b c -o out
	says 'c: with it, the counts add up to more than 2^63 - 1'
	SLIDE=0 expand address <<<'F @looper @done 4000000000000000000' >run
	run -2 kprof convert "$VMLINUX" --pa -p run -o out
	says 'more than 2^63 - 1'
}

@test "a profile counts once, by whatever names it is given" {
	mkdir hosts
	profile hosts/monday "$LOOP"
	rm hosts/monday.data
	ln -s monday hosts/latest
	ln hosts/monday hosts/hard
	ln -s hosts again
	for inputs in hosts 'hosts again' 'hosts/monday hosts' 'hosts/*' 'hosts/monday ./hosts/monday' '- hosts'; do
		# shellcheck disable=SC2086
		run -0 kprof merge -o sum $inputs <hosts/monday
		says 'counts once'
		cmp sum hosts/monday
		cmp sum.meta hosts/monday.meta
	done
	run -2 kprof merge -o sum hosts --weighted-input 3,hosts/monday
	says 'one file, with two weights'
}

@test "so does a recording" {
	profile once "$LOOP"
	ln -s once.data link
	ln once.data hard
	record directory threads 'thread 0' "$LOOP"
	for inputs in 'once.data link hard once.data -' 'directory directory/data directory/'; do
		# shellcheck disable=SC2086
		run -0 kprof convert "$VMLINUX" -p $inputs -o out <once.data
		says 'counts once'
		cmp once out
	done
}

@test "scaling changes no verdict, through further merges and retargeting" {
	profile thin "times 2 $LOOP"
	profile twice "times 4 $LOOP"
	profile dense "times 1000 $LOOP"
	[[ $(verdict thin) == false* && $(verdict dense) == true* ]]
	kprof merge -o normal --normalize thin
	kprof merge -o heavy --weighted-input 1000,thin
	kprof merge -o again --weighted-input 3,heavy
	objcopy --redefine-sym helper=helper.isra.0 "$VMLINUX" later
	kprof retarget later --profile again -o remapped
	for scaled in normal heavy again; do
		same "$(verdict thin)" "$(verdict $scaled)"
	done
	same "$(verdict thin)" "$(verdict remapped later)"
	kprof merge -o sum normal heavy
	same "$(verdict twice)" "$(verdict sum)"
	kprof merge -o light --weighted-input 0.01,dense
	same "$(verdict dense)" "$(verdict light)"
}

@test "a dense profile lends no samples to other functions that were scaled up" {
	profile thin "$LOOP"
	profile other 'times 20000 sample @looper @pointer/@keyed'
	kprof merge -o sum --weighted-input 100000,thin other
	[[ $(verdict sum) == false* ]]
}

@test "scaling is remembered for a profile with no meta file too, or else merge says so" {
	profile thin "$LOOP"
	rm thin.meta
	kprof merge -o normal --normalize thin --json >json
	same false "$(values .has_meta)"
	kprof merge -o again normal
	same "$(verdict thin)" "$(verdict again)"
	run -0 kprof merge --normalize thin
	says 'no meta file says so'
}

@test "a branch that was not taken counts on its fall-through, whatever target it gives" {
	profile out "times 3 sample @head @skip/@call/$NOT_TAKEN" "sample @head @skip/@tail/$((NOT_TAKEN + 1))" \
		"sample @head @skip/0/$NOT_TAKEN" 'times 2 sample @head @skip/@tail' "sample @head @call/@helper/$NOT_TAKEN" \
		'times 20 sample @head @again/@head'
	profile_is out '@skip @call 1 5' '@skip @tail 0 2' '@again @head 0 20'
	counts_are json used=27 mismatched=1
}

@test "not-taken and wrong-path entries change no profile, report, listing or graph" {
	profile plain "times 10 sample @done @again/@head @call/@helper @helper_done/@tail @done/0x401000"
	profile full "times 10 sample @done @again/@head @skip/@call/$NOT_TAKEN @call/@helper @early/@late/$NOT_TAKEN \
		@pointer/@keyed/$WRONG_PATH @helper_done/@tail @again/@done/$NOT_TAKEN @done/0x401000"
	cmp plain full
	for command in report annotate callgraph; do
		for name in plain full; do
			kprof $command "$VMLINUX" -p $name.data --json | jq 'del(.input, .warnings)' >$name.json
		done
		grep -q helper plain.json
		diff plain.json full.json
	done
	kprof dump -p full.data >text
	same '30 10' "$(grep -c ' not-taken$' text) $(grep -c ' wrong-path$' text)"
	kprof dump -p full.data --json >json
	same '30 10' "$(values '.branches | map(select(.not_taken)), map(select(.wrong_path)) | length')"
	kprof dump -p full.data --stats --json >json
	same '30 10' "$(values '.not_taken_branch_entries, .wrong_path_branch_entries')"
}

@test "a branch is not taken for a repeat of its own wrong-path entry" {
	profile out "sample @head @skip/@tail/$WRONG_PATH @skip/@tail"
	profile_is out '@skip @tail 0 1'
}

@test "in rewritten code, not taken counts as the run through the branch would" {
	xz -dc "$ROOT/tests/fixtures/released/map1.optimized.xz" >kernel
	objdump -d -j .text --no-show-raw-insn kernel | awk '
		/^ffff.*:\t/ {
			sub(/:/, "", $1)
			if (from) print from, $1
			from = $2 ~ /^j/ && $2 != "jmp" && $4 ~ /^<[a-z].*\+/ && $4 !~ /alt|cfi/ ? $1 : ""
		}' >forks
	awk '{ print "F", $1, $2, 1 }' forks >runs
	{
		echo 'arch x86_64'
		awk -v flag=$NOT_TAKEN '{ print "sample 0x" $2, "0x" $1 "/0x" $2 "/" flag }' forks
	} | "$TOOLS/make-recording" perf.data
	kprof convert kernel --pa -p runs -o expected
	kprof convert kernel -p perf.data --slide 0 -o out
	[ "$(wc -l <out)" -gt 20 ]
	diff expected out
}

@test "retarget cuts only a compiler's suffixes off a name" {
	profile first "$LOOP"
	while read -r old new outcome; do
		objcopy --redefine-sym "helper=$old" --redefine-sym "looper=go/$old" "$VMLINUX" old
		objcopy --redefine-sym "helper=$new" --redefine-sym "looper=go/$new" "$VMLINUX" new
		kprof convert old -p first.data -o profile >/dev/null
		run kprof retarget new --profile profile -o out --json
		if [ "$outcome" = found ]; then
			same "$old: 100" "$old: $(jq .kept_percent <<<"$output")"
		else
			same "$old: 1" "$old: $status"
			says 'only 0.0% of the profile'
		fi
	done <<-EOF
		main.parse main.render lost
		main.parse main lost
		main.part main lost
		f.coldstart f.cold lost
		f.part.0 f lost
		net/http.Get net/url.Parse lost
		net/http.Get net/http.Get found
		main.parse.isra.0 main.parse.constprop.1.isra.2 found
		f.__uniq.123.llvm.456 f.lto_priv.0 found
		f.part.0.isra.1 f.part.3 found
		f.12 f.localalias found
	EOF
}

@test "report takes only a real .cold suffix for a cold part" {
	record perf.data '' "$LOOP"
	for name in looper.cold.1 looper.coldstart; do
		objcopy --redefine-sym helper=$name "$VMLINUX" kernel
		kprof report kernel -p perf.data -f looper --json | jq -r '.functions[].name' >>names
	done
	same 'looper looper.cold.1 looper' "$(xargs <names)"
}

@test "each of 70,000 BPF programs keeps its own counts" {
	awk 'BEGIN {
		for (i = 0; i < 70000; i++)
			printf "bpf prog%d 0xffffffffc%07x 64\n", i, i * 64
		for (i = 0; i < 70000; i++)
			printf "sample 0xffffffffc%07x 0xffffffffc%07x/0xffffffffc%07x\n", i * 64, i * 64 + 1, (69999 - i) * 64
	}' | "$TOOLS/make-recording" perf.data
	kprof report -p perf.data -j 2 >text
	grep -E '^ +100.00% +70000 +70000 +\[bpf\]' text
	kprof report -p perf.data -j 2 -f 'prog*999' --json >json
	same '70 1 1 1' "$(values '.functions | length, (map([.count, .samples, .calls]) | unique[][])')"
	same 69999 "$(values '.hottest_branches | map([.from, .to | capture("(?<n>[0-9]+)").n | tonumber] | add) | unique[]')"
}
