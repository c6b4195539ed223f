#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `kprof record` without --vm: the choice on described machines, and the rest with real perf.

load ../support/common
load ../support/recorded

WORK=(dd if=/dev/zero of=/dev/null count=100000 status=none)

# machine NAME: its files in "m", and a "perf" that has real perf parse the events for it.
machine() {
	need perf
	rm -rf m
	"$ROOT/tests/fixtures/hosts/unpack" "$1" m
	real=$(command -v perf)
	cat >perf <<-EOF
		#!/bin/sh
		shift
		[ ! -e denied ] || { echo 'Error: Access to performance monitoring is limited.'; exit 255; }
		SYSFS_PATH=$PWD/m/sys PERF_CPUID=$(cat m/perf-cpuid) exec $real record --dry-run "\$@"
	EOF
	chmod +x perf
}

on_machine() {
	kprof record --sysroot m --perf ./perf --dry-run "$@"
}

chosen() {
	on_machine --json "$@" | jq -r '"\(.source) \(.event) \(.period // .frequency)"'
}

set_kernel() {
	echo "$2" >"m/proc/sys/kernel/$1"
}

need_to_record() {
	need perf
	perf record -q -a -e cpu-clock -o /dev/null -- true 2>/dev/null || skip 'perf may not record all CPUs here'
	grep -q '^ffff.* _text$' /proc/kallsyms || skip 'the kernel hides its addresses'
}

# like_running_kernel OUT: a vmlinux of NOPs with the running kernel's global functions.
like_running_kernel() {
	local first
	first=0x$(awk '$3 == "_text" { print $1 }' /proc/kallsyms)
	awk -v first="$first" 'NF != 3 || $2 != "T" { next }
		{ printf ".globl \"%s\"; .set \"%s\", %s0x%s\n", $3, $3, done ? "" : "start - " first " + ", $1 }
		$3 == "_etext" { printf "start: .fill 0x%s - %s, 1, 0x90\n", $1, first; done = 1 }' /proc/kallsyms |
		as -o nops.o
	ld -z noexecstack -e "$first" -Ttext="$first" nops.o -o "$1"
}

@test "each kind of processor gets its event for taken branches, in a form that perf reads" {
	while read -r name expected; do
		machine "$name"
		same "$name: $expected" "$name: $(chosen)"
	done <<-EOF
		skylake intel-lbr cpu/br_inst_retired.near_taken/k 200041
		alder-lake intel-lbr cpu_core/br_inst_retired.near_taken/k,cpu_atom/br_inst_retired.near_taken/k 200041
		newer-than-perf intel-lbr cpu/event=0xc4,umask=0/k 400087
		zen3 amd-brs cpu/event=0xc4/k 200041
		zen4 amd-lbr-v2 cpu/event=0xc4/k 200041
	EOF
	same "./perf record -a -N --buildid-mmap -e cpu/event=0xc4/k -c 200041 -j any,k -o 'a b' -- sh -c 'echo '\\''\$x'\\'''" \
		"$(on_machine -o 'a b' -- sh -c "echo '\$x'")"
	[ ! -e 'a b' ]
}

@test "sampling stays within perf_event_max_sample_rate" {
	machine skylake
	same 50000 "$(chosen --period 50000 | cut -d ' ' -f 3)"
	set_kernel perf_event_max_sample_rate 1000
	same 1000003 "$(chosen | cut -d ' ' -f 3)"
	same 'none cycles:k 1000' "$(chosen --no-lbr)"
	run -0 on_machine --period 50000
	says 'the period is raised to 1000003'
	says ' -c 1000003 '
}

@test "a machine without branch records is told why, and offered plain samples or QEMU" {
	while read -r name cause; do
		machine "$name"
		run -2 on_machine
		says "$cause"
		says 'add --no-lbr'
		says 'add --vm BZIMAGE'
		says 'a machine that records branches'
	done <<-EOF
		intel-guest a virtual machine
		zen2 neither Intel's LBR nor
		zen3-without-driver CONFIG_PERF_EVENTS_AMD_BRS
	EOF
}

@test "no permission and hidden addresses each get the command that helps, and nothing is changed" {
	machine skylake
	echo 'CapEff: 0000000000000000' >m/proc/self/status
	touch denied
	run -2 on_machine -- sleep 1
	says 'kernel.perf_event_paranoid is 2'
	says "\`sudo $KPROF record --sysroot m --perf ./perf --dry-run -- sleep 1\`"
	says '`sudo sysctl kernel.perf_event_paranoid=0`'
	set_kernel perf_event_paranoid 0
	run -2 on_machine
	says 'Access to performance monitoring is limited'
	rm denied
	echo '0000000000000000 T _text' >m/proc/kallsyms
	set_kernel kptr_restrict 1
	run -2 on_machine
	says '`sudo sysctl kernel.kptr_restrict=0`'
	set_kernel kptr_restrict 2
	run -2 on_machine
	says 'run `sudo sysctl kernel.kptr_restrict=1`, then `sudo '
	same '2 0' "$(cat m/proc/sys/kernel/{kptr_restrict,perf_event_paranoid} | xargs)"
}

@test "real perf's refusal of an ordinary user gets the same remedy" {
	need perf setpriv
	[ "$(id -u)" = 0 ] || skip 'only root can become another user'
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -gt 0 ] || skip 'every user may record here'
	run -2 setpriv --bounding-set=-all --inh-caps=-all "$KPROF" record --no-lbr -- true
	says 'no permission to record all CPUs'
	says 'kernel.perf_event_paranoid=0'
	same '' "$(ls)"
}

@test "options of the other mode, and missing programs, are refused before anything runs" {
	while IFS='|' read -r message words; do
		# shellcheck disable=SC2086
		run -2 kprof record $words
		says "$message"
	done <<-EOF
		--seed needs --vm|--seed 1
		--no-lbr does not go with --vm|--vm bzImage --no-lbr
		go together|--profile out
		either -o or --profile|--profile out --vmlinux vmlinux -o data
		not standard output|-o -
		missing WORKLOAD|--
		nosuch: no such program|-- nosuch
		apt install linux-perf|--no-lbr --perf nosuch
		cannot write|--no-lbr --vmlinux vmlinux --profile no/directory
	EOF
	same '' "$(ls)"
}

@test "a recording comes with kallsyms and the module list, for the owner only" {
	need_to_record
	kprof record --no-lbr -o data --json -- sh -c 'echo chatter; "$@"' sh "${WORK[@]}" >json 2>log
	grep -q chatter log
	same "$(jq .samples json)" "$(perf script -i data -F ip | wc -l)"
	same "$(grep ' _text$' /proc/kallsyms)" "$(grep ' _text$' data.kallsyms)"
	same "$(cut -d ' ' -f 1 /proc/modules 2>/dev/null)" "$(cut -d ' ' -f 1 data.modules)"
	same '600 600 600' "$(stat -c %a data data.kallsyms data.modules | xargs)"
}

@test "Ctrl-C, a hangup, SIGTERM and --duration keep what was recorded, and so does a workload that fails" {
	need_to_record
	# Ctrl-C goes to the whole process group. The workload's parent is perf, and perf's is kprof.
	for stop in 'kill -INT 0' 'kill -HUP 0' 'kill -TERM $(ps -o ppid= $PPID)' :; do
		rm -f data
		env --default-signal=HUP setsid -w "$KPROF" record --no-lbr -o data --json \
			--duration "$([ "$stop" = : ] && echo 1 || echo 99)" \
			-- sh -c "${WORK[*]}; $stop; exec sleep 100" >json
		same "true $(kprof dump -p data --stats --json | jq .samples)" "$(jq -j '.stopped, " ", .samples' json)"
	done
	run -1 kprof record --no-lbr -o failed -- sh -c "${WORK[*]}; exit 3"
	says 'ended with status 3; what was recorded until then is kept'
	kprof dump -p failed --stats
}

@test "under nohup, a hangup does not end the recording" {
	need_to_record
	setsid -w nohup "$KPROF" record --no-lbr -o data --json -- sh -c "kill -HUP 0; ${WORK[*]}" >json
	same false "$(jq .stopped json)"
}

@test "a perf that dies leaves an older recording as it was" {
	machine skylake
	printf '#!/bin/sh\ncase "$*" in */dev/null*) exit 0 ;; esac\nexit 9\n' >perf
	echo older >data
	run -2 kprof record --sysroot m --perf ./perf -o data
	says 'perf ended with status 9'
	same 'older data' "$(cat data) $(echo data*)"
}

@test "real perf streams into a profile, with no recording on disk, until Ctrl-C" {
	need_to_record
	like_running_kernel vmlinux
	mkdir out
	TMPDIR=$PWD/out setsid -w "$KPROF" record --no-lbr --vmlinux vmlinux --profile out/kernel.fdata --json \
		-- sh -c "echo chatter; ${WORK[*]}; kill -INT 0; exec sleep 100" >json
	same 'kernel.fdata kernel.fdata.meta' "$(cd out && echo *)"
	same "true $(awk 'NR > 1 { n += $4 } END { print n }' out/kernel.fdata)" \
		"$(jq -j '.stopped, " ", .profile.counts.used' json)"
	run -1 kprof record --no-lbr --vmlinux "$VMLINUX" --profile other -- touch ran
	says 'is not the running kernel'
	[ ! -e ran ]
}

@test "branch stacks stream into the profile that convert makes of them" {
	machine skylake
	write_kallsyms m/proc/kallsyms
	record piped 'pipe' "$LOOP"
	printf '#!/bin/sh\ncase "$*" in *"-j any,k -o -"*) cat piped ;; esac\n' >perf
	kprof record --sysroot m --perf ./perf --vmlinux "$VMLINUX" --profile out
	profile_is out "${LOOP_LINES[@]}"
}

@test "a Zen 4 that cannot freeze its branch stack gets a warning before it records" {
	machine zen4
	run -0 on_machine
	says 'does not list amd_lbr_pmc_freeze'
	sed -i 's/amd_lbr_v2/& amd_lbr_pmc_freeze/' m/proc/cpuinfo
	run -0 on_machine
	[[ $output != *warning* ]]
}
