# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2154
# The part of step.sh that makes the profile for CONFIG_AUTOFDO_CLANG.

# Sets $profdata to the llvm-profdata of the kernel's Clang.
check_autofdo() {
	config=${KCONFIG_CONFIG:-.config}
	grep -qx CONFIG_AUTOFDO_CLANG=y "$config" || die "AutoFDO needs CONFIG_AUTOFDO_CLANG" \
		"in Linux 6.13 or later, run \`scripts/config -e AUTOFDO_CLANG\` and \`make LLVM=1 olddefconfig\`"
	major=$(sed -n 's/^CONFIG_CLANG_VERSION=\(.*\)....$/\1/p' "$config")
	profdata=$(program "${LLVM_PROFDATA:-llvm-profdata-$major}")
	[ -n "$profdata${LLVM_PROFDATA:-}" ] || profdata=$(program llvm-profdata)
	[ -n "$profdata" ] || die "${LLVM_PROFDATA:-llvm-profdata}: no such program" \
		"install LLVM $major, or give its path as LLVM_PROFDATA="
}

# Clang uses the flow-sensitive discriminators only if the profile says that it has them, and only
# the binary form can.
encode_autofdo() {
	check_autofdo
	mkdir -p -- "$(dirname -- "$CLANG_AUTOFDO_PROFILE")"
	"$profdata" merge --sample --extbinary --profile-isfs "$work/autofdo.txt" -o "$work/autofdo.bin"
	mv -- "$work/autofdo.bin" "$CLANG_AUTOFDO_PROFILE"
	info AFDO "$CLANG_AUTOFDO_PROFILE"
}
