# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# For holding kprof's counts against those of `perf report`, in the tests and in the benchmarks.

PERF_COUNTS=(-n --stdio -q -g none --no-children --no-demangle --sort 'dso,symbol' -F 'sample,dso,symbol')

# build_busy ROOT BUILD: makes module/busy.ko for the kernel in BUILD.
build_busy() {
	mkdir -p module
	cp "$1"/tests/fixtures/busy/* module
	env -i PATH="$PATH" make -s -C "$2" M="$PWD/module" modules
}

# record_guest KPROF ROOT BUILD BZIMAGE ROUNDS: runs the real perf in a guest with a busy module.
# Leaves busy.ko, guest.data, guest.json, and in guest.txt what `perf report` printed there.
record_guest() {
	build_busy "$2" "$3"
	cp module/busy.ko .
	# Only the end of the workload's output leaves the guest. perf names a module's functions only
	# once it has met the kernel's, so dd comes first. The appended options give a timer of high
	# resolution to a kernel with no ACPI.
	cat >workload <<-EOF
		#!/bin/sh
		perf record -q -N -a -e cpu-clock -F 20000 -o /tmp/perf.data -- sh -c '
			dd if=/dev/zero of=/dev/null count=$(($5 / 4))
			echo $5 >/sys/module/busy/parameters/rounds'
		perf report -i /tmp/perf.data ${PERF_COUNTS[*]} | sed 's/  */ /g; s/^/counts:/'
		gzip -c /tmp/perf.data | base64 | sed 's/^/data: /'
	EOF
	chmod +x workload
	"$1" record --vm "$4" -o unused --period 1000003 --seed 1 --append 'nolapic tsc=reliable' --module busy.ko --json \
		-- ./workload >guest.json 2>guest.log
	sed -n 's/.* data: //p' guest.log | base64 -d | gzip -d >guest.data
	sed -n 's/.* counts://p' guest.log >guest.txt
}

# by_address FILE < "COUNT NAME": sums them by the address that FILE gives the name, since perf and
# kprof may each pick another of a function's names. perf 6.1 lets _init run on over the PLT, so
# the two count as one.
by_address() {
	awk 'FILENAME != "-" { if (!($3 in address)) address[$3] = $1; next }
		$2 ~ /[@.]plt$/ { $2 = "_init" }
		{ sum[$2 in address ? address[$2] : $2] += $1 }
		END { for (place in sum) print place, sum[place] }' <(nm --defined-only "$1") - | sort
}

# same_counts TEXT DSO JSON OBJECT FILE: perf's TEXT has for DSO what kprof's JSON has for OBJECT, in
# every function. Prints how many there are. perf shows an address where it has no name.
same_counts() {
	awk -v dso="$2" '$2 == dso && $4 !~ /^0x/ { print $1, $4 }' "$1" | by_address "$5" >theirs.counts
	jq -r --arg object "$4" '.functions[] | select(.object == $object and .count > 0) | "\(.count) \(.name)"' "$3" |
		by_address "$5" >ours.counts
	diff theirs.counts ours.counts >&2 && [ -s ours.counts ] && wc -l <ours.counts
}
