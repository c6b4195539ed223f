#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2002
# `kprof convert` on programs and libraries that really ran, at addresses that the system chose.

load ../support/common
load ../support/recorded

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	gcc -O2 -fPIC -c "$FIXTURE/program.c" -o pic.o
	gcc -O2 -fno-pic -c "$FIXTURE/program.c" -o fixed.o
	gcc -shared -Wl,-q,-Bsymbolic pic.o -o libwork.so.1
	gcc -pie -Wl,-q pic.o -o pie
	: >"$VMLINUX.places"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{*.o,libwork.so.1,pie} .
}

# trace PROGRAM: steps through it into "script" and "perf.data".
trace() {
	trace_branches 100000 "./$1" ./libwork.so.1 trap
	make_recording perf.data 'arch x86_64' "build-id $PWD/$1 $(build_id "$1")" "$(cat script)"
}

# calls FUNCTION PROFILE
calls() {
	awk -v name="$1" '$5 == name && $6 == 0 { sum += $8 } END { print sum + 0 }' "$2"
}

perf2bolt() {
	"$(dirname "$(realpath "$(command -v llvm-bolt-22)")")/perf2bolt" "$@"
}

# matches_bolt BINARY: its edges are perf2bolt's, and llvm-bolt finds none stale.
matches_bolt() {
	kprof convert "$1" -p perf.data -o ours --json >json
	same 0 "$(jq .counts.mismatched json)"
	grep -q '^1 work.cold/1 ' ours
	perf2bolt "$1" -p perf.data -o theirs >/dev/null
	diff <(awk '$2 == $5' ours | sort) <(awk '$2 == $5 && $2 !~ /unknown/' theirs | sort)
	bolt_accepts 19 "$1" ours
	bolt_accepts 22 "$1" ours
}

@test "a position-independent program and its library give perf2bolt's edges" {
	need perf llvm-bolt-19 llvm-bolt-22
	trace pie
	matches_bolt pie
	make_recording perf.data "build-id $PWD/libwork.so.1 $(build_id libwork.so.1)" "$(cat script)"
	matches_bolt libwork.so.1
}

@test "so does a program at a fixed address, with its switch table" {
	need perf llvm-bolt-19 llvm-bolt-22
	gcc -no-pie -Wl,-q fixed.o -o fixed
	trace fixed
	matches_bolt fixed
}

@test "lld's layout and 64 KiB segments give the same profile" {
	need ld.lld
	local options
	trace pie
	kprof convert pie -p perf.data -o usual
	[ "$(calls dispatch/1 usual)" -ge 300 ]
	for options in -fuse-ld=lld -Wl,-z,max-page-size=65536 '-fuse-ld=lld -Wl,-z,max-page-size=65536'; do
		# shellcheck disable=SC2086
		gcc -pie $options pic.o -o other
		trace other
		kprof convert other -p perf.data -o out
		diff <(grep -E '^1 (work|dispatch)' usual | cut -d ' ' -f 1-6) <(grep -E '^1 (work|dispatch)' out | cut -d ' ' -f 1-6)
	done
}

@test "a file is known by its build-id, else by its name, and another build is refused" {
	trace pie
	cp pie renamed
	same build-id "$(kprof convert renamed -p perf.data -o out --json | jq -r '.inputs[0].evidence')"
	ln -s libwork.so.1 libwork.so
	run -0 kprof convert libwork.so -p perf.data -o out
	says 'going by its name'
	[ "$(calls dispatch/1 out)" -ge 600 ]

	gcc -pie -Wl,--build-id=0x0123456789abcdef pic.o -o pie
	run -1 kprof convert pie -p perf.data -o refused
	says 'recorded on another build'
	run -1 bash -c "cat perf.data | '$KPROF' convert pie -p - -o refused"
	mv pie unheard-of
	run -1 kprof convert unheard-of -p perf.data -o refused
	says 'no process in it mapped'
	[ ! -e refused ]
}

@test "mappings follow fork, exec and remapping, in time and not in the order of the file" {
	local at settings
	at=0x$(nm pie | awk '$3 == "work" { print $1 }')
	local here="sample $((0x500000 + at))" there="sample $((0x900000 + at))" program="$PWD/pie"
	for settings in '' pipe 'pipe;compress 83' threads; do
		rm -rf perf.data
		make_recording perf.data "${settings//;/$'\n'}" 'event cpu-clock type=1 fields=7' \
			'pid 10' 'time 100000' "mmap $program 0x501000 0x1000 0x1000" "$here" \
			'pid 11' 'fork 10' "times 2 $here" \
			'pid 10' 'mmap /lib/other.so 0x501000 0x1000 0' "times 4 $here" \
			'pid 11' "times 8 $here" exec "times 16 $here" \
			'pid 12' 'time 900000' "times 32 $there" 'times 20000 sample 1' \
			"$([ "$settings" != threads ] || echo thread 1)" 'time 800000' "mmap $program 0x901000 0x1000 0x1000" \
			'time 700000' "times 64 $there"
		if [[ $settings == pipe* ]]; then
			cat perf.data | kprof convert pie -p - -o out --json >json
		else
			kprof convert pie -p perf.data -o out --json >json
		fi
		same $'no_lbr cpu-clock\n1 work 0 43' "$(cat out)"
		counts_are json used=43 other_object=4 unknown=20080
	done
}

@test "code that was moved to huge pages keeps its profile, and other anonymous code gets none" {
	local name start size
	trace pie
	kprof convert pie -p perf.data -o usual
	read -r _ _ start size _ < <(grep "^mmap $PWD/pie " script)
	# with_mapping NAME START SIZE
	with_mapping() {
		make_recording perf.data "$(grep -v ^sample script)" "mmap $* 0" "$(grep ^sample script)"
	}
	for name in //anon /anon_hugepage; do
		with_mapping $name "$start" "$size"
		kprof convert pie -p perf.data -o out
		cmp usual out
	done
	with_mapping //anon $((start - 0x1000000)) 0x2000000
	run -1 kprof convert pie -p perf.data -o out
}

@test "a program that BOLT rewrote gives the original's profile, through its translation table" {
	need llvm-bolt-19 llvm-bolt-22
	local version split
	trace pie
	kprof convert pie -p perf.data -o usual
	branches() {
		"llvm-bolt-22" pie -data "$1" -o /dev/null --print-cfg --print-only='work,dispatch.*' |
			grep Successors | grep -o 'count: [0-9]*' | awk '{ print int(($2 + 10) / 25) }' | xargs
	}
	for version in 19 22; do
		for split in '' --split-functions; do
			"llvm-bolt-$version" pie -data usual -o bolted --reorder-blocks=ext-tsp --enable-bat $split >/dev/null
			trace bolted
			kprof convert bolted -p perf.data -o out
			bolt_accepts 22 pie out
			same "$(branches usual)" "$(branches out)"
		done
	done
}

@test "a call through the PLT has BOLT's name for its target, and keeps it in a rebuild" {
	need perf llvm-bolt-22
	trace pie
	kprof convert pie -p perf.data -o ours
	perf2bolt pie -p perf.data -o theirs >/dev/null
	diff <(grep -E '^1 main .*@PLT' theirs | sort) <(grep -E '^1 main .*@PLT' ours | sort)
	gcc -pie -Wl,-z,max-page-size=65536 pic.o -o rebuilt
	kprof retarget rebuilt --profile theirs -o out
	grep -E '^1 main .* wait@PLT 0 ' theirs >wanted
	grep -xFf wanted out
}

# samples_in OBJECT: what perf counts in the functions of ours in perf.data.
samples_in() {
	perf script -i perf.data -F ip,sym,dso | grep -cE " (work|dispatch) \(.*/$1\)"
}

@test "real perf recordings of a program that forks and executes count as perf counts them" {
	need perf
	perf record -q -N -e cpu-clock:u -o perf.data true || skip 'perf cannot record here'
	local options object
	for options in '' -z --threads --buildid-mmap '-o -'; do
		rm -rf perf.data
		# shellcheck disable=SC2086
		perf record -q -N -e cpu-clock:u -F 2000 -o perf.data $options ./pie ./libwork.so.1 spin >piped
		[ "$options" != '-o -' ] || mv piped perf.data
		for object in pie libwork.so.1; do
			kprof convert $object -p perf.data -o out
			same "$(samples_in $object)" "$(awk '$2 ~ /^(work|dispatch\/1)$/ { sum += $4 } END { print sum }' out)"
		done
	done
}
