# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154
# The checks of one optimised kernel, in $out. Each prints one line, or calls fail or skip_check.

INTEL=Skylake-Server AMD=EPYC
ONLY_WORKLOAD=ftrace,events,unwind,kprobes

# boot LABEL KERNEL OPTION...: boots the linked or the optimized kernel, unless the cache has that
# boot, and enters the directory with its results. It fails on any problem but those in $expected.
boot() {
	local directory=$tree/boots/$layout-$2-$1 key problems options=(--skip counts)
	[ "$2" = optimized ] || directory=$tree/boots/$2-$1
	has RANDOMIZE_BASE || options+=(--skip kaslr)
	options+=("$out/$2.bzImage" --timeout 3600 --seed 1 --json --log console "${@:3}")
	key=$(digest "$build/vm/init" "${options[@]}")
	if is_current "$directory" "$key"; then
		cd "$directory" || exit
		return
	fi
	cd "$directory" || exit
	"$kprof" boot "${options[@]}" >result.json 2>messages || [ $? -eq 1 ] || fail "$(tail -n 2 messages)"
	problems=$(jq -r --arg expected "${expected:-}" \
		'.boots[0].problems[] | select(.kind != $expected).message' result.json)
	[ -z "$problems" ] || fail "$2 kernel: $problems; see $directory/console"
	if [ -e memory ]; then
		"$tools/snapshot" "$out/$2.vmlinux" memory "$(jq -r '.boots[0].slide' result.json)" snapshot
		rm memory
	fi
	echo "$key" >key
}

check_verify() {
	"$kprof" verify "$tree/build/vmlinux.o" "$out/optimized.o" >"$out/verify" || fail "$(head -n 3 "$out/verify")"
	awk '$3 == "optimized" { print $1, "functions rewritten, with", $2, "of the weight" }' "$out/summary"
}

# The counts are the emulator's, on the workload that was profiled.
check_gain() {
	"$kprof" boot "$out"/{linked,optimized}.bzImage --append "$NO_SELF_TESTS" --timeout 3600 --json \
		--skip "kaslr,module,$ONLY_WORKLOAD" >"$out/gain.json" 2>"$out/messages" || fail "$(tail -n 2 "$out/messages")"
	jq -er '[.boots[].emulator_counts] as [$old, $new] | def change(key): ($new[key] / $old[key] * 1000 | round) / 10 - 100 | . * 10 | round / 10;
		select($new.taken_branches < $old.taken_branches) |
		"taken branches \(change("taken_branches"))%, L1i misses \(change("modelled_l1i_misses"))%, " +
		"iTLB misses \(change("modelled_itlb_misses"))%, hot pages from \($old.hot_pages) to \($new.hot_pages)"' \
		"$out/gain.json" || fail "no fewer branches are taken"
}

# survive LABEL ARGUMENTS OPTION...: every step of `kprof boot` must run, and pass.
survive() {
	boot "$1" optimized --append "module.sig_enforce=1 $2" --vmlinux "$out/optimized.vmlinux" \
		--module "$tree/profile/dummy.ko" "${@:3}"
	jq -e '[.boots[0].steps[].status] == [range(6) | "ok"]' result.json >/dev/null ||
		fail "a step was skipped; see $PWD/result.json"
	grep -qE ' [1-9][0-9]* optimised' result.json || fail "no probe was optimised"
}

check_intel() {
	local test
	survive intel 'kunit.enable=1 kunit.autorun=1' --cpu $INTEL
	# A test's verdict may come some lines after its name.
	! grep -m1 -E 'FAILED|Testing .*: (error|Error|NG)' console || exit 1
	for test in 'Testing tracer function:' 'Testing dynamic ftrace:' 'Testing tracer function_graph:' \
		'Testing all events:' 'Testing kprobe tracing:' 'ok [0-9]* kprobes_test$|Kprobe smoke test: passed'; do
		grep -qE "$test" console || fail "the kernel did not say '$test'; see $PWD/console"
	done
	echo "$(grep -cE '(PASSED|OK)$|[]>] *ok [0-9]' console) self-tests;" \
		"$(jq -r '.boots[0].steps.kprobes.detail' result.json)"
}

check_amd() {
	survive amd "$NO_SELF_TESTS" --cpu $AMD --cpus 2
	jq -r '.boots[0].steps.kprobes.detail' result.json
}

# inspect KERNEL: runs the script of that name in the guest. `fact` then reads what it found.
inspect() {
	local parts=/dev/null
	[ "$1" = linked ] || parts=$out/optimized.vmlinux
	{ [ "$parts" = /dev/null ] || "$tools/locations" "$parts"; } >"$out/$1.parts"
	# A compiler's suffix, such as .llvm.123, is spelt otherwise in a cold part's name.
	awk 'NR == FNR { if ($3 ~ /\.cold\.[0-9]+$/) line[$1 ""] = $0; next }
		{ sub(/\..*/, "", $3) }
		index(line[$1 ""], " " $3 ".") { print line[$1 ""] }' \
		"$out/System.map" "$out/$1.parts" >"$out/$1.symbols"
	expected=warn boot inspect "$1" --skip kaslr,$ONLY_WORKLOAD --cpu $AMD \
		--append "nokaslr module.sig_enforce=1 $NO_SELF_TESTS" \
		--module "$tree/profile/dummy.ko" --module "$tree/profile/provoke.ko" -- \
		"$here/inspect" "$out/$1".{parts,symbols} "$tree/profile/unsigned.ko"
}

fact() {
	sed -n "s/^kprof: workload: $1 //p" messages
}

# One line for each WARN: its place in the code, its place in the source, and the frames that the
# unwinder marks as reliable.
warnings() {
	awk '{ sub(/^<[0-9]+>(\[[^]]*\])* */, "") }
		/^WARNING: .* at / {
			for (i = 1; i <= NF; i++) {
				if ($i ~ /\+0x.*\/0x/) { code = $i; sub(/\/.*/, "", code) }
				if ($i ~ /\.[ch]:[0-9]+$/) source = $i
			}
			line = source ~ /provoke/ ? "" : code " " source
		}
		line && NF <= 2 && $1 ~ /^[A-Za-z_][A-Za-z0-9_.]*\+0x/ {
			sub(/[.+].*/, ""); line = line " " $0
		}
		line && /^---\[ end trace/ { print line; line = "" }' console
}

check_warn() {
	local before after places moved cold
	inspect linked
	before=$(warnings)
	inspect optimized
	after=$(warnings)
	[ -n "$before" ] || fail "nothing warned; see $PWD/console"
	! grep -m1 -v ' entry_SYSCALL_64[a-z_]*$' <<<"$after" || exit 1
	[ "$(cut -d' ' -f2- <<<"$before")" = "$(cut -d' ' -f2- <<<"$after")" ] ||
		fail "other source lines or backtraces than before; see $PWD/console"
	mapfile -t places < <(cut -d' ' -f1 <<<"$before")
	[ "$("$tools/locations" "$out"/{optimized,linked}.vmlinux "${places[@]}")" = "$(cut -d' ' -f1 <<<"$after")" ] ||
		fail "not at the places that the code map gives; see $PWD/console"
	moved=$(grep -cvxFf <(echo "$before") <<<"$after") || fail "no WARN is in code that moved"
	cold=$(grep -c '^[^ ]*\.cold\.[0-9]' <<<"$after") || true
	echo "${#places[@]} WARNs, $moved in moved code, $cold in cold parts"
}

check_stacks() {
	inspect optimized
	[ "$(fact stacks)" -gt 100 ] || fail "only $(fact stacks) stacks were traced"
	[ "$(fact broken)" -eq 0 ] || fail "$(fact broken) stacks stop early, at $(fact stopped | xargs)"
	! is_split || [ "$(fact through)" -gt 0 ] || fail "no stack went through a cold part"
	echo "$(fact stacks) stacks reach the entry, $(fact through) through a cold part"
}

check_cold() {
	local parts frame
	is_split || skip_check "no cold parts"
	inspect optimized
	parts=$(grep -c . "$out/optimized.parts") || fail "no function was split"
	[ "$(wc -l <"$out/optimized.symbols")" -eq "$parts" ] ||
		fail "System.map names $(wc -l <"$out/optimized.symbols") of $parts cold parts"
	[ "$(fact named)" -eq "$parts" ] || fail "/proc/kallsyms names $(fact named) of $parts cold parts"
	[ "$(fact blacklist)" -gt 0 ] || fail "the kprobe blacklist is empty"
	[ "$(fact escaped)" -eq 0 ] || fail "$(fact escaped) cold parts have left the kprobe blacklist"
	frame=$(grep -m1 -oP '[]>] +\K\w[\w.]*\.cold\.\d+\+\w+' \
		<(sed -n '/WARNING: .*provoke\.c/,/end trace/p' console)) || fail "no backtrace names a cold part"
	echo "$parts cold parts named, none out of the blacklist; a WARN's backtrace has $frame"
}

# section VMLINUX NAME
section() {
	local offset size
	read -r offset size < <(readelf -SW "$1" | sed 's/^.*\] //' |
		awk -v name="$2" '$1 == name { print $4, $5 }')
	dd if="$1" iflag=skip_bytes,count_bytes skip=$((0x$offset)) count=$((0x$size)) bs=1M status=none
}

check_btf() {
	local part
	has DEBUG_INFO_BTF || skip_check "no BTF"
	for part in .BTF .BTF_ids; do
		section "$out/linked.vmlinux" $part >"$out/section"
		section "$out/optimized.vmlinux" $part | cmp -s - "$out/section" || fail "$part has changed"
	done
	inspect optimized
	[ "$(fact btf)" = "$(section "$out/linked.vmlinux" .BTF | sha256sum)" ] ||
		fail "the guest has other BTF than the link had"
	[ "$(fact modules-with-btf)" -eq 2 ] || fail "a module's BTF was refused"
	echo "unchanged, in the file and in the guest"
}

# debug SCRIPT ARGUMENT...: runs a script of tests/debug on the two files, unless it has passed.
debug() {
	local directory=$out/$1 key script=$root/tests/debug/$1
	has DEBUG_INFO || skip_check "no DWARF"
	key=$(digest "$root"/tests/debug/*)
	if ! is_current "$directory" "$key"; then
		BUILD=$build "$script" "$out"/{linked,optimized}.vmlinux "${@:2}" >"$directory/result" || exit
		echo "$key" >"$directory/key"
	fi
	tail -n 1 "$directory/result"
}

check_lines() {
	debug compare-lines
}

check_dump() {
	TIMEOUT=3600 debug unwind-dump "$out/optimized.bzImage"
}

check_signing() {
	has MODULE_SIG || skip_check "no module signing"
	inspect optimized
	[[ $(fact unsigned) == *'Key was rejected'* ]] || fail "signatures are not enforced"
	echo "signed modules load, and an unsigned one does not"
}
