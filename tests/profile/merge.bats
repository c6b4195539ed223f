#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof merge`.

load ../support/common
load ../support/recorded

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	printf '1 f 4 1 f 10 1 30\n1 g\\ h/1 2 1 f 0 0 10\n' >a
	printf '1 f 4 1 f 10 100 1000\n0 [unknown] 0 1 f 0 0 3000\n' >b
}

# holds FILE LINE...
holds() {
	same "$(printf '%s\n' "${@:2}")" "$(cat "$1")"
}

# profile_of KERNEL OUTPUT LINE: converts a recording of that kernel.
profile_of() {
	VMLINUX=$1 record perf.data '' "$3"
	kprof convert "$1" -p perf.data -o "$2"
}

@test "profiles add up, to a file or to standard output, as with merge-fdata" {
	kprof merge -o sum a b
	holds sum '1 f 4 1 f 10 101 1030' '1 g\ h/1 2 1 f 0 0 10' '0 [unknown] 0 1 f 0 0 3000'
	kprof merge a - <b | cmp - sum
	kprof merge b -o=other -q a
	cmp sum other
	need merge-fdata-22
	merge-fdata-22 a b | sort | diff - <(sort sum)
}

@test "plain samples and data accesses add up too" {
	printf 'no_lbr cycles:u:\n1 f 4 3\n4 f 4 3 [heap] 8 1\n' >a
	printf 'no_lbr cycles\n1 f 4 2\n4 f 4 3 [heap] 8 5\n' >b
	kprof merge a b >sum
	holds sum 'no_lbr cycles' '1 f 4 5' '4 f 4 3 [heap] 8 6'
}

@test "weights and normalisation" {
	kprof merge --weighted-input 3,a --weighted-input=0.0025,b >sum
	holds sum '1 f 4 1 f 10 3 93' '1 g\ h/1 2 1 f 0 0 30' '0 [unknown] 0 1 f 0 0 8'
	kprof merge --normalize=400 a b -o sum --json >json
	holds sum '1 f 4 1 f 10 20 400' '1 g\ h/1 2 1 f 0 0 100' '0 [unknown] 0 1 f 0 0 300'
	same '800 40 4000' "$(jq '.total, .inputs[].total' json | xargs)"
	same 3000000000 "$(kprof merge --normalize a --weighted-input 2,b -o sum --json | jq .total)"
	for weight in 0 -1 nan 1e3 ''; do
		run -2 kprof merge --weighted-input "$weight,a"
		says 'is not a weight above 0'
	done
}

@test "a fleet reduces in any tree, from directories, with any number of threads" {
	mkdir -p fleet/east fleet/west/.hidden
	echo junk | tee fleet/.DS_Store >fleet/west/.hidden/file
	for host in 1 2 3 4 5; do
		SLIDE=0 profile_of "$VMLINUX" "fleet/$([ $host -lt 3 ] && echo east || echo west)/$host.fdata" \
			"$("$TOOLS/walk-code" "$VMLINUX" $((host * 50)) $host)"
	done
	kprof merge -j 1 --normalize -o flat fleet
	kprof merge --normalize -o east fleet/east/*
	kprof merge --normalize -o west -j 3 fleet/west/{5,3,4}.fdata
	kprof merge -o tree west east
	cmp flat tree
	cmp flat.meta tree.meta
	same "$(build_id "$VMLINUX")" "$(jq -r .build_id tree.meta)"
}

@test "a relinked kernel merges, and other code does not" {
	"$FIXTURE/link-kernel" relinked 1 --build-id=0x0123456789abcdef
	sed 's/dec %ecx/inc %ecx/' "$FIXTURE/kernel.S" >kernel.S
	cp "$FIXTURE/link-kernel" .
	./link-kernel changed
	profile_of "$VMLINUX" 1.fdata "$LOOP"
	profile_of relinked 2.fdata "$LOOP"
	run -0 kprof merge -o sum 1.fdata 2.fdata
	says 'shared functions have the same code'
	same null "$(jq .build_id sum.meta)"

	profile_of changed 2.fdata "$LOOP"
	run -1 kprof merge -o refused 1.fdata 2.fdata
	says '2.fdata: is of another kernel or program than the profiles from 1.fdata on: the code of looper differs'
	profile_of changed 2.fdata 'sample @head @pointer/@keyed'
	run -1 kprof merge -o refused 1.fdata 2.fdata
	says 'no function in common'
	sed -i s/6.12.0-test/6.13.0/ 2.fdata.meta
	run -1 kprof merge -o refused 1.fdata 2.fdata
	says 'its kernel release is 6.13.0'
	[ ! -e refused ]
}

@test "a profile with no meta file leaves the sum without" {
	profile_of "$VMLINUX" 1.fdata "$LOOP"
	kprof merge -o sum 1.fdata
	run -0 kprof merge -o sum 1.fdata a
	says 'so the result gets none'
	[ ! -e sum.meta ]
}

@test "kinds do not mix" {
	printf 'no_lbr cycles\n1 f 4 3\n' >cycles
	printf 'no_lbr instructions\n1 f 4 3\n' >instructions
	{ echo boltedcollection && cat a; } >bolted
	run -1 kprof merge a cycles
	says 'a and cycles cannot be merged'
	run -1 kprof merge cycles instructions
	says 'different events'
	run -1 kprof merge a bolted
	says 'BOLT had rewritten'
	echo --- >yaml
	run -2 kprof merge a yaml
	says 'is a YAML profile'
}

@test "a BOM, CRLF and blank lines change nothing, and errors name the line" {
	{ printf '\xef\xbb\xbf\r\n' && sed 's/$/\r\n\r/' b | head -c -4; } >saved
	cmp <(kprof merge a b) <(kprof merge a saved)
	echo old >sum
	echo '1 f 4 1 f' | tee -a b >c
	run -2 kprof merge -j 3 -o sum a b c
	says 'b: line 3: expected a hexadecimal offset, found the end of the line'
	echo '1 f 4 1 f 10 0 9223372036854775807' >b
	run -2 kprof merge -j 1 -o sum a b
	says '2^63 - 1'
	run -2 kprof merge -o sum a sum
	says 'would replace the input'
	: >b
	run -1 kprof merge -o sum b
	says 'no input holds a record'
	holds sum old
}

@test "lines that an earlier input had are not parsed again, and that hides nothing" {
	profile_of "$VMLINUX" 1 "$LOOP"
	for copy in 2 3; do
		cp 1 $copy
		cp 1.meta $copy.meta
	done
	kprof merge -j 1 -o sum 1 2 3
	jq . 1.meta >2.meta
	sed 's/$/\r/' 1.meta >3.meta
	sed -i 's/ /  /g; s/  \([0-9]*\)$/\t\1/' 2 3
	kprof merge -j 1 -o respaced 1 2 3
	cmp sum respaced
	cmp sum.meta respaced.meta

	# The first function is on line 8, and a comma follows it.
	sed '8s/"size": /&9/' 1.meta >3.meta
	run -1 kprof merge -j 1 1 2 3
	says "the code of $(jq -r '.functions[0].name' 1.meta) differs"
	sed '9s/"size":/"size"/' 1.meta >3.meta
	run -2 kprof merge -j 1 1 2 3
	says '3.meta: line 9:'

	# The functions of an input with no records do not join the sum, so they must be read again.
	: >empty
	sed 's/\("profile_digest": "\)[0-9a-f]*/\10000000000000000/' 1.meta >empty.meta
	kprof merge -j 1 -o sum empty 1
	cmp 1.meta sum.meta
}

@test "profiles with only data accesses add up" {
	echo '4 f 4 3 [heap] 8 1' >a
	echo '4 f 4 3 [heap] 8 5' >b
	kprof merge a b >sum
	holds sum '4 f 4 3 [heap] 8 6'
}
