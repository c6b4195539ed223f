# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2154
# The part of step.sh that optimises vmlinux.o and links the kernel from the result. vmlinux.o itself
# stays as it is, because modpost and the tools for live patches read it.

# Whether SCRIPT, which is link-vmlinux.sh, also numbers the build and makes vmlinux.o. It does before
# Linux 6.1.
links_objects() {
	grep -q '>[[:space:]]*\.version' "$1"
}

# Writes $work/vmlinux.o, keeps kprof's summary in a file, and shows its warnings.
optimize_object() {
	set --
	[ -z "$(option KPROF_BOLT)" ] || [ -n "$(option KPROF_ORDER)" ] || set -- --in-place
	# Code that was built in when it was recorded, and is a module now, is no mismatch.
	[ ! -s modules.order ] || set -- "$@" --modules modules.order
	[ -z "$(option DEBUG_INFO_BTF_INLINE)" ] ||
		die "CONFIG_DEBUG_INFO_BTF_INLINE stores offsets into the code, which would go stale" \
			"switch it off"
	mkdir -p "$work"
	info KPROF "$work/vmlinux.o, by $profile"
	run_optimize vmlinux.o "$@" -o "$work/vmlinux.o" --list "$work/functions" \
		>"$work/summary" 2>"$work/messages" || {
		status=$?
		cat "$work/summary" "$work/messages" >&2
		return $status
	}
	grep -v '^kprof: ordering ' "$work/messages" >&2 || true
	[ "${quiet:-}" = silent_ ] || sed 's/^/          /' "$work/summary"
}

# link_optimized RUNNER SCRIPT LD ARGUMENT...: has the function RUNNER run link-vmlinux.sh, with
# ld.sh in front of the linker. User Mode Linux links through the compiler.
link_optimized() {
	runner=$1 script=$2 ld=$3
	shift 3
	cp -f "$here/ld.sh" "$work/ld.sh"
	if [ -n "$(option UML)" ]; then
		"$runner" env CC="sh $work/ld.sh $CC" sh "$script" "$ld" "$@"
	else
		"$runner" sh "$script" "sh $work/ld.sh $ld" "$@"
	fi
	[ ! -s "$work/functions" ] || grep -qaF .debug.kprof.map "$target" ||
		die "$target: was not linked from $work/vmlinux.o" "use a kernel that links as Linux 5.10 to 7.3 do"
	"$kprof" check "$target" >"$work/check" 2>&1 || {
		cat "$work/check" >&2
		die "$target: the linked kernel fails \`kprof check\`" "use the unoptimised kernel, and report this"
	}
}

# Everything that affects which types are in the kernel's BTF. pahole's thread count only changes
# their order, so it is left out.
# shellcheck disable=SC2086
btf_inputs() {
	sha256sum vmlinux.o "$KBUILD_LDS"
	$PAHOLE --version
	echo "$PAHOLE_FLAGS" | sed 's/-j[0-9]*/-j/g'
}

# with_last_btf COMMAND...: links of the same objects get the same BTF, so that modules keep loading
# after a new profile, and in both the recorded and the optimised kernel.
with_last_btf() {
	if [ -z "$(option DEBUG_INFO_BTF)" ]; then
		"$@"
		return
	fi
	inputs=$(btf_inputs)
	if [ "$inputs" != "$(cat "$work/btf/inputs" 2>/dev/null)" ] || [ -z "$kprof" ] ||
		! sh "$here/btf.sh" reuse "$work/btf" "$target" "$kprof" "$@"; then
		"$@"
		sh "$here/btf.sh" save "$work/btf" "$target"
		echo "$inputs" >"$work/btf/inputs"
	fi
}

# With another digest in $work/inputs, make links again. The top Makefile goes by that file's date
# before Linux 6.1, and later if_changed in scripts/Kbuild.include misses the .cmd file.
refresh_inputs() {
	new=''
	[ -z "$(option KPROF_BOLT)" ] || new=$(digest)
	[ "$new" != "$(cat "$work/inputs" 2>/dev/null)" ] || return 0
	rm -f "$work/inputs" .vmlinux.cmd .vmlinux.unstripped.cmd
}

# link SCRIPT ARGUMENT...: the link of a patched tree. SCRIPT is link-vmlinux.sh, which has handed
# over to this step. From Linux 6.15 its fourth argument names the output.
link() {
	target=${5:-vmlinux}
	require_inputs
	mkdir -p "$work"
	# if_changed in scripts/Kbuild.include links again when the .cmd file is missing. So even
	# after SIGKILL, make does not take an unchecked target for up to date.
	rm -f ".$target.cmd" "$target" vmlinux System.map arch/x86/boot/bzImage \
		"$work/vmlinux.o" "$work/summary" "$work/functions"
	trap 'rm -f "$target" System.map
		skipping || echo "kprof: no kernel was built; KPROF_SKIP=1 builds it unoptimised" >&2' EXIT
	# The last BTF is kept only if vmlinux.o is there beforehand, to show that it still holds.
	runner=with_last_btf
	! links_objects "$1" || runner='env'
	if skipping; then
		$runner sh "$@"
		warn_of_skipping
	else
		links_objects "$1" || optimize_object || exit 1
		link_optimized $runner "$@"
	fi
	digest >"$work/inputs"
	touch -r "$target" "$work/inputs"
	trap - EXIT
}

# with_baseline_btf COMMAND...: the user may have installed modules for the unoptimised kernel. If
# its BTF cannot be kept, this leaves the file new-btf.
with_baseline_btf() {
	rm -f "$work/new-btf"
	if [ -n "$(option DEBUG_INFO_BTF)" ]; then
		sh "$here/btf.sh" save "$work/btf" "$work/linked.vmlinux"
		! sh "$here/btf.sh" reuse "$work/btf" "$target" "$kprof" "$@" || return 0
		: >"$work/new-btf"
	fi
	"$@"
}

# relink TARGET SCRIPT ARGUMENT...: the link of an unpatched tree, after optimize_object. The banner
# keeps its number and date.
relink() {
	target=$1
	shift
	trap 'rm -f "$target" System.map' EXIT
	if links_objects "$1"; then
		# The script adds one, and scripts/mkcompile_h then finds nothing to change.
		echo $(($(cat .version) - 1)) >.version
		rm -f vmlinux.o "$work/vmlinux.o"
	else
		# The script runs $MAKE only to renew the banner.
		export MAKE=true
	fi
	link_optimized with_baseline_btf "$@"
	trap - EXIT
}
