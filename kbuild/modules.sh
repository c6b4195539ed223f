# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2154
# The part of step.sh that optimises the modules in modules.order, after scripts/Makefile.modfinal
# has linked them and added their BTF. scripts/Makefile.modinst strips, signs and compresses later.
#
# A module without a profile is not touched. For any other, DIR/NAME.ko, these files are kept below
# $work/modules/DIR:
#   NAME.ko.linked     the module as it was linked. It is not called .ko, or packaging would find it
#   NAME.ko.summary    what kprof printed
#   NAME.ko.functions  the functions that it changed
#   NAME.ko.state      a digest of kprof's inputs and of the module that they gave

modules=$work/modules

# In Linux 6.1 modules.order lists the .ko files, and later the .o files.
list_modules() {
	sed 's/\.o$/.ko/' modules.order
}

# The modules that an earlier run has worked on.
list_seen_modules() {
	(cd "$modules" && find . -name '*.ko.state') | sed 's,^\./,,; s/\.state$//' >"$modules/seen"
	list_modules | grep -xFf "$modules/seen" || true
}

# module_state MODULE: what its state file holds if it is up to date. That needs $modules/profiled.
module_state() {
	{
		echo "$tools"
		awk -v module="$1" '$2 == module { print $1 }' "$modules/profiled"
		[ ! -e "$1" ] || sha256sum <"$1"
	} | sha256sum | cut -c 1-32
}

is_up_to_date() {
	[ "$(module_state "$1")" = "$(cat "$modules/$1.state" 2>/dev/null)" ]
}

is_optimized() {
	[ -e "$1" ] && grep -qaF .kprof.map "$1"
}

# relink_modules COMMAND...: makes sure that every module which is not up to date is as the linker
# wrote it. That is not so after a new profile. Nor is it after a new vmlinux, for which the %.ko rule
# of scripts/Makefile.modfinal redoes the BTF without linking, in Linux 6.1 and 6.12.
relink_modules() {
	missing=
	for module in $({ list_seen_modules && cut -d' ' -f2 "$modules/profiled"; } | sort -u); do
		! is_up_to_date "$module" || continue
		! is_optimized "$module" || rm "$module"
		[ -e "$module" ] || missing=1
		rm -f "$modules/$module.state" "$modules/$module.linked" "$modules/$module.summary" \
			"$modules/$module.functions"
	done
	[ -z "$missing" ] || "$@"
}

# optimize_module MODULE: a module that kprof refuses stays as it is, with a warning. A single module
# is too small a part of the profile to stop a build for. Any other failure does stop it.
optimize_module() {
	module=$1 kept=$modules/$1
	info 'KPROF [M]' "$module"
	mkdir -p "${kept%/*}"
	cp "$module" "$kept.linked"
	# The state file exists before the module changes, so that a later run always looks at it.
	: >"$kept.state"
	# klp_check_stack_func() in kernel/livepatch/transition.c takes a function for one range.
	split=--split
	[ -z "$(option LIVEPATCH)" ] || split=
	status=0
	run_optimize "$kept.linked" ${split:+"$split"} -o "$module" --list "$kept.functions" \
		>"$kept.summary" 2>&1 || status=$?
	case $status in
	0) grep -A1 '^kprof: warning' "$kept.summary" | grep '^kprof: [w ]' >&2 || true ;;
	1) printf '%s\nkprof: warning: %s is NOT optimised\n' "$(cat "$kept.summary")" "$module" >&2 ;;
	*) cat "$kept.summary" >&2 && exit 1 ;;
	esac
	module_state "$module" >"$kept.state"
}

# optimize_modules COMMAND...: COMMAND links the modules that are missing.
optimize_modules() {
	require_inputs
	mkdir -p "$modules"
	if skipping; then
		: >"$modules/profiled"
	else
		"$kprof" modules "$profile" --modules modules.order >"$modules/profiled"
	fi
	tools=$(tools_digest)
	relink_modules "$@"
	# For modfinal.mk, which must not restore modules that kernel-bolt has optimised.
	if [ -n "$(option KPROF_MODULES)" ]; then
		: >"$modules/option-was-on"
	else
		rm -f "$modules/option-was-on"
	fi
	while read -r _ module; do
		[ -e "$modules/$module.state" ] || echo "$module"
	done <"$modules/profiled" | xargs -r -n 1 -P "$(nproc)" sh "$0" module "$tools" ||
		die "some modules could not be optimised" "see the messages above"
}
