# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154
# The checks of what a fleet does with an optimised kernel: identify it, decode an oops, patch it live.

# frames: the places in the code that a console names, apart from the unwinder's guesses.
frames() {
	grep -v ' ? ' | grep -oE '[A-Za-z_][A-Za-z0-9_.]*\+0x[0-9a-f]+/0x[0-9a-f]+'
}

# The WARNs that the module provokes come before any that needs a cold part.
provoked() {
	sed -n '/WARNING: .*provoke\.c/q; /WARNING: /,/end trace/p' console
}

check_decode() {
	local before after id
	inspect linked
	before=$(provoked | frames)
	inspect optimized
	after=$(provoked | "$kprof" decode "$out/optimized.vmlinux" | frames)
	[ "$before" != "$(provoked | frames)" ] || fail "no frame needed decoding"
	[ "$before" = "$after" ] ||
		fail "other frames than the unoptimised kernel's: $(diff <(echo "$before") <(echo "$after") | head -n 4 | xargs)"
	id=$(readelf -n "$out/optimized.vmlinux" | sed -n 's/.*Build ID: //p')
	echo "$(wc -l <<<"$after") frames equal the unoptimised kernel's"
	has STACKTRACE_BUILD_ID || return 0
	grep -q "Comm: .* $id" console || fail "no stack trace shows the build-id"
	grep -q "kprof: optimised kernel, build-id $id: {.*}" console || fail "the boot does not say that it is optimised"
}

# source_line KERNEL PLACE: the inline stack that the kernel's own script gives. It uses binutils for
# a Clang kernel too, since it waits for ever on llvm-addr2line 19.
source_line() {
	"$tree/src/scripts/faddr2line" "$out/$1.vmlinux" "$2" | grep -oE '[a-z_0-9-]+\.[ch]:[0-9]+' | xargs
}

check_crash() {
	local place decoded line
	has DEBUG_INFO || skip_check "no DWARF"
	cd "$out" || exit
	"$kprof" boot optimized.bzImage --timeout 3600 --skip "counts,$ONLY_WORKLOAD" --log crash.log \
		--append "$NO_SELF_TESTS" --module "$tree/profile/provoke.ko" -- \
		sh -c 'echo 1 >/sys/module/provoke/parameters/crash' &>messages || true
	place=$(grep -m1 'RIP: 0010:' crash.log | frames) || fail "no oops; see $out/crash.log"
	decoded=$("$kprof" decode optimized.vmlinux <crash.log | grep -m1 'RIP: 0010:' | frames)
	grep -qx "${decoded%+*}" functions || skip_check "$place is in a function that was not rewritten"
	line=$(source_line optimized "$place")
	[ "$line" = "$(source_line linked "$decoded")" ] || fail "$place and $decoded have other source lines"
	echo "$place decodes to $decoded, and both are at $line"
}

# Changes vfs_read(), which is hot, and an m_show(), whose name several static functions have.
# klp-build builds in the source tree, so it gets a copy.
build_live_patch() (
	local copy=$tree/live-patch/src file
	! is_current "$tree/live-patch" "$(cat "$tree/profile/key")" || return 0
	say "$name: building a live patch"
	cp -al "$tree/src" "$copy"
	cd "$copy" || exit
	cp "$tree/build/.config" .
	file=fs/read_write.c
	sed '/^ssize_t vfs_read(/,/^$/s/^$/\tif (count == 4242)\n\t\treturn -EDOM;/' $file |
		diff -u --label a/$file --label b/$file $file - >../test.patch || true
	file=fs/namespace.c
	sed '/^static int m_show(/,/return/s/^\treturn/\tseq_puts(m, "live-patched\\n");\n&/' $file |
		diff -u --label a/$file --label b/$file $file - >>../test.patch || true
	# This script takes /usr/bin/awk to be GNU's.
	sed -i '1s,/awk,/gawk,' scripts/livepatch/fix-patch-lines
	KPROF_SKIP=1 scripts/livepatch/klp-build -o "$tree/live-patch/livepatch-test.ko" ../test.patch \
		&>../log || fail "klp-build failed; see $tree/live-patch/log"
	cd .. && rm -rf src
	cp "$tree/profile/key" key
)

check_livepatch() {
	has KLP_BUILD || skip_check "no klp-build"
	grep -qx vfs_read "$out/functions" || fail "vfs_read was not rewritten"
	build_live_patch
	boot livepatch optimized --skip "module,$ONLY_WORKLOAD" --append "$NO_SELF_TESTS" -- \
		"$here/live-patch" "$tree/live-patch/livepatch-test.ko"
	[ "$(fact before), $(fact loaded), $(fact reverted)" = 'plain plain, patched patched, plain plain' ] ||
		fail "before: $(fact before); loaded: $(fact loaded); reverted: $(fact reverted)"
	echo "a moved function and one of $(grep -c ' m_show$' "$out/System.map") called m_show were patched and reverted"
}
