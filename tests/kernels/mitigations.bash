# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154,SC2034
# Boots the linked and the optimised kernel in one mode, and compares their patched text.

MITIGATIONS=(off retpoline lfence rethunk depth its its-indirect kcfi nocfi fineibt traced)

# Under a hypervisor the kernel assumes that the CPU has these bugs. Their mitigations would replace
# the one that a mode tests.
NO_OTHERS='indirect_target_selection=off spec_rstack_overflow=off retbleed=off'

# describe_mode MODE sets what to boot with, and in $proof pairs of a kind of site and a pattern.
# Some rewritten site of that kind must have a form that matches, or the mode did not take effect.
describe_mode() {
	cpu=$INTEL script='/.kprof/workload 8' cfi=kcfi,norand needs=RETHUNK
	case $1 in
	off)
		needs='' arguments=mitigations=off proof=(alternative patched)
		! has_mitigation RETHUNK || proof+=(retpoline '^call \*REG' return '^ret')
		;;
	retpoline)
		arguments="spectre_v2=retpoline,generic $NO_OTHERS"
		proof=(retpoline '^call __x86_indirect_thunk_array' return '^ret')
		;;
	lfence)
		cpu=$AMD arguments="spectre_v2=retpoline,lfence $NO_OTHERS"
		proof=(retpoline '^lfence; call \*REG')
		;;
	rethunk)
		cpu=$AMD arguments='retbleed=unret'
		# retbleed_return_thunk starts one byte into another function.
		proof=(return '^jmp ((retbleed|srso)_return_thunk|retbleed_untrain_ret\+0x1\b)')
		;;
	depth)
		needs=CALL_DEPTH_TRACKING arguments='spectre_v2=retpoline,generic retbleed=stuff'
		proof=(return '^jmp call_depth_return_thunk' retpoline '^call __x86_indirect_call_thunk_array')
		;;
	its)
		needs=ITS arguments='spectre_v2=retpoline,generic retbleed=off indirect_target_selection=force'
		proof=(return '^jmp its_return_thunk' return '^ret')
		;;
	its-indirect)
		# ITS patches indirect branches only under IBRS, which the emulator lacks.
		grep -q '"setcpuid' "$tree/src/arch/x86/kernel/cpu/common.c" ||
			skip_check "it takes IBRS, and this kernel has no setcpuid= to pretend it"
		needs=ITS arguments='setcpuid=ibrs spectre_v2=ibrs retbleed=off indirect_target_selection=force'
		proof=(retpoline '^call \(jmp \*REG in the upper half\)' retpoline '^call \*REG')
		;;
	kcfi)
		needs=FINEIBT arguments=$NO_OTHERS proof=('cfi check' patched retpoline '^call ')
		# In Linux 6.12, __apply_fineibt() in arch/x86/kernel/alternative.c disables the
		# checks and enables them again, so they end up as they were linked.
		[[ $name != *-6.12 ]] || proof[1]='as linked'
		;;
	nocfi)
		needs=FINEIBT cfi=off arguments=$NO_OTHERS proof=('cfi check' patched)
		;;
	fineibt)
		needs=FINEIBT cfi=fineibt,paranoid,norand arguments="spectre_v2=off $NO_OTHERS"
		proof=('cfi check' patched retpoline '^j5 \.-1; call \*REG')
		# Linux 6.12 has no paranoid checks.
		[[ $name != *-6.12 ]] || cfi=fineibt,norand proof[3]='^call \*REG'
		;;
	traced)
		needs='' arguments='' proof=('static key' patched ftrace patched)
		script='cd /sys/kernel/tracing && echo function >current_tracer && echo 1 >events/enable &&
			echo 0 >tracing_on'
		;;
	esac
}

has_mitigation() {
	has "$1" || has "MITIGATION_$1"
}

# Prints the size of the padding before each function, which the boot may write to.
prefix_size() {
	if has CALL_PADDING; then
		sed -n 's/^CONFIG_FUNCTION_ALIGNMENT=//p' "$tree/build/.config"
	else
		echo 0
	fi
}

# check_mode MODE
check_mode() {
	local cpu script cfi needs arguments proof kernel files=() result=$out/sites-$1.json i
	describe_mode "$1"
	[ -z "$needs" ] || has_mitigation "$needs" || skip_check "built without $needs"
	for kernel in linked optimized; do
		boot "$1" $kernel --cpu "$cpu" --append "$arguments cfi=$cfi $NO_SELF_TESTS" --memory 512 \
			--skip "module,$ONLY_WORKLOAD" --qemu "$here/qemu-keeping-memory" -- sh -c "$script"
		files+=("$out/$kernel.vmlinux" "$PWD/snapshot")
	done
	{ "$tools/sites" "${files[@]}" "$(prefix_size)" >"$result"; } 2>&1 || exit 1
	! has CALL_PADDING || jq -e '.exposed_prefixes > 0' "$result" >/dev/null ||
		fail "no prefix was found after a rewritten function; see $result"
	for ((i = 0; i < ${#proof[@]}; i += 2)); do
		jq -e --arg kind "${proof[i]}" --arg form "${proof[i + 1]}" \
			'.kinds[$kind].forms // {} | keys | any(test($form))' "$result" >/dev/null ||
			fail "no effect: no ${proof[i]} site is like '${proof[i + 1]}'; see $result"
	done
	jq -r 'def sum(key): [.kinds[][key]] | add // 0;
		"\(sum("sites")) sites match, \(sum("moved")) of them moved and \(.changed_half) patched " +
		"otherwise for that; all \(sum("undone_and_noticed")) undone patches noticed; " +
		"\(.prefixes) prefixes match, \(.exposed_prefixes) of them after a rewritten function"' "$result"
}
