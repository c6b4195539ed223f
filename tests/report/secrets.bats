#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2034
# What is made to be shared has no KASLR slide, and a page has only what was asked for.

load ../support/common
load ../support/recorded
load ../support/reports

# record_boot DIRECTORY SLIDE: the same work at that slide, with a module, a BPF program and unmapped
# code that move too.
record_boot() {
	local SLIDE=$2 area=$((0xffffffffc0000000 + $2 / 2))
	at() {
		printf '%x' $((area + $1))
	}
	mkdir "$1"
	record "$1/perf.data" '' "module [mod] 0x$(at 0) 0x1000" "bpf bpf_prog_1_f 0x$(at 0x8000) 0x100" "$LOOP" \
		"sample 0x$(at 4) @pointer/0x$(at 0) 0x$(at 4)/0x$(at 0x8000) 0x$(at 0x8004)/0x$(at 0x9000)" \
		"sample @done 0x$(at 0x9004)/0x$(at 0x20000) 0x$(at 0x20004)/@tail"
	write_kallsyms "$1/kallsyms"
	sed -i '$d' "$1/kallsyms"
	printf '%s t first\t[mod]\n%s t late\t[later]\n' "$(at 0)" "$(at 0x9000)" >>"$1/kallsyms"
}

@test "two boots that differ only in their addresses give the same pages, profiles, texts and errors" {
	shared() {
		local symbols
		kprof convert "$VMLINUX" -p perf.data -o profile
		cat profile profile.meta
		for symbols in "$VMLINUX" --kallsyms=kallsyms --jobs=1; do
			kprof report "$symbols" -p perf.data
			kprof report "$symbols" -p perf.data -p perf.data --html -
			kprof annotate "$symbols" -p perf.data
			kprof callgraph "$symbols" -p perf.data
		done
	}
	errors() {
		local slide
		slide=$(kprof slide "$VMLINUX" -p perf.data)
		kprof convert "$VMLINUX" -p perf.data -o profile --slide $((slide + 0x200000)) || echo $?
		kprof convert "$VMLINUX" -p perf.data -o profile --slide $((slide + 1)) || echo $?
		kprof report "$VMLINUX" --profile kallsyms || echo $?
		SLIDE=$((slide + 0x1000)) record other.data '' "$LOOP"
		kprof convert "$VMLINUX" -p other.data -o profile || echo $?
	}
	for slide in 0x1a00000 0x34400000; do
		record_boot $slide $slide
		cd "$BATS_TEST_TMPDIR/$slide"
		shared >shared.txt 2>&1
		errors >errors.txt 2>&1
		same $slide "$(kprof convert "$VMLINUX" -p perf.data -o profile --json | jq -r '.inputs[0].slide')"
		cd "$BATS_TEST_TMPDIR"
	done
	cmp 0x*/shared.txt
	diff 0x*/errors.txt
	same '1 2 2 1' "$(grep -x '[0-9]' 0x1a00000/errors.txt | xargs)"
}

@test "a kernel address in another tool's profile is not passed on" {
	printf '0 [unknown] ffffffffb5400%s 1 looper 0 0 %s\n' 010 1 020 2 >foreign
	kprof merge foreign -o merged
	same '0 [unknown] 0 1 looper 0 0 3' "$(cat merged)"
}

# A program that takes most of the time, and that the kernel returns to.
record_program() {
	gcc -O1 -g -fPIC -shared -Wl,--build-id -o private.so -x c - <<-'END'
		int private_work(void) { return 0x5ec2e7; }
		int private_idle(void) { return 0; }
	END
	local work
	work=$((0x100000 + 0x$(nm private.so | awk '$3 == "private_work" { print $1 }')))
	record perf.data '' 'pid 5' "mmap $PWD/private.so 0x100000 0x10000 0 $(build_id private.so)" "$LOOP" \
		"times 50 sample $work @pointer/$work $((work + 5))/$work $((work + 5))/@looper"
}

@test "a page has nothing of the objects that its filter leaves out" {
	record_program
	for filter in --object=vmlinux --function='[!p]*'; do
		for binary in "$VMLINUX" private.so --jobs=1; do
			kprof report "$binary" -p perf.data -p perf.data --search "$VMLINUX" "$filter" --html page.html
			grep -q '"name":"looper"' page.html
			run -1 grep -cE "private|$(build_id private.so)" page.html
		done
	done
	kprof report "$VMLINUX" -p perf.data --object private.so --html page.html --json >json
	run -1 grep -cE "looper|helper|6\.12\.0-test|$(build_id "$VMLINUX")" page.html
	grep -qF '"to":"[filtered out]"' page.html
	same vmlinux "$(values .binary.name)"
}

@test "a page has no warning about an object that its filter leaves out, and no name from a comparison" {
	record_program
	"$FIXTURE/link-kernel" edition 2
	for filter in --object=private.so --function=private_work; do
		run -0 kprof report edition -p perf.data -p perf.data --ignore-build-id $filter --html page.html
		says 'recorded on another kernel'
		run -1 grep -cE "edition|$(build_id edition)|$(build_id "$VMLINUX")" page.html
	done
	kprof report edition -p perf.data --ignore-build-id --object vmlinux --html page.html
	grep -q 'recorded on another kernel' page.html
	for filter in --object=vmlinux --function=looper; do
		kprof report private.so "$VMLINUX" -p perf.data -p perf.data --search "$VMLINUX" $filter --html page.html
		run -1 grep -c private page.html
	done
}

@test "a page has a user program's code only if the program is named" {
	record_program
	for binary in "$VMLINUX" --jobs=1; do
		kprof report "$binary" -p perf.data --html page.html
		grep -q private_work page.html
		run -1 grep -cE '0x5ec2e7|private_idle' page.html
	done
	for naming in private.so --object=private.so; do
		kprof report "$naming" -p perf.data --html page.html
		grep -q 0x5ec2e7 page.html
	done
}
