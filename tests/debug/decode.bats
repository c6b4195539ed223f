#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof decode`.

load ../support/common
load ../support/demo
load ../support/kernel

setup_file() {
	need llvm-bolt-22
	cd "$BATS_FILE_TMPDIR" || return
	ordered before
	mv before.ordered after
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/* .
}

# places FILE FORMAT [BACK] <ADDRESSES: each as kallsyms prints it, looked up BACK bytes earlier.
places() {
	awk -v format="$2\n" -v back="${3:-0}" '
		function number(hex,  i, value) {
			for (i = length(hex) - 5; i <= length(hex); i++)
				value = value * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
			return value
		}
		NR == FNR { if (!count || number($1) != start[count]) start[++count] = number($1)
			if ($2 != "f" || !name[count]) name[count] = $3; next }
		{ for (i = count; start[i] > number($1) - back; i--);
		  printf format, sprintf("%s+0x%x/0x%x", name[i], number($1) - start[i], start[i + 1] - start[i]) }
	' <(nm -n "$1" | grep -E '^ffffffff81.* [tT] ' | grep -vE ' (_s?text|__.*_start)$') -
}

# decodes_every_instruction BEFORE AFTER
decodes_every_instruction() {
	"$BUILD/tests/tools/moved_instructions" "$1" "$2" | awk '$3' >pairs
	[ "$(wc -l <pairs)" -gt 200 ]
	cut -d' ' -f1 pairs | places "$1" 'RIP: 0010:%s' >expected
	cut -d' ' -f2 pairs | places "$2" 'RIP: 0010:%s' >log
	run -1 cmp -s expected log
	kprof decode "$2" <log | diff expected -
}

# return_addresses FILE: the address after each direct call, by function and callee.
return_addresses() {
	objdump -d -j .text --no-show-raw-insn "$1" | awk '
		/>:$/ { name = $2; sub(/(\.cold\.[0-9]+)?>:/, "", name) }
		/^ffff.*:\t/ { if (call) print call, substr($1, 1, 16); call = $2 == "call" && $4 ? name $4 : "" }' |
		sort -s -k1,1 | awk '{ line[$1] = $2; count[$1]++ } END { for (key in line) if (count[key] == 1) print key, line[key] }' |
		sort | cut -d' ' -f2
}

@test "every instruction that moved gets its old function, offset and size, from a cold part too" {
	decodes_every_instruction before after
	grep -q 'no_capacity.cold.0+' log
}

@test "so it does in a kernel that was optimised in place, and with only a debug file" {
	fixture linked
	kprof optimize linked --profile linked.fdata -o optimized
	decodes_every_instruction linked optimized
	objcopy --only-keep-debug optimized optimized.debug
	kprof decode optimized.debug <log | diff expected -
}

@test "a return address stays with its call, though another block now follows it" {
	return_addresses before | places before ' ? %s' 1 >expected
	return_addresses after | places after ' ? %s' 1 >log
	[ "$(wc -l <log)" -ge 5 ]
	kprof decode after <log | diff expected -
}

@test "all other bytes are copied: CRLF, NULs, other modules and a missing last newline" {
	old=$(address before plain 1 | places before %s)
	new=$(address after plain 1 | places after %s)
	text='\xef\xbb\xbf[ 1.0] RIP: 0010:%s (%s)\r\n\0\xff +0x1/0x2 f+0x g+0x1/ h+0x1/0x9 [other]\n<4>%s'
	# shellcheck disable=SC2059
	printf "$text" "$new" "$new" "$new" | kprof decode after | cmp <(printf "$text" "$old" "$old" "$old") -
	run -2 kprof decode after < <(echo "$new" | iconv -t utf-16)
	says 'in UTF-16'
}

@test "the log of another kernel is copied, and the status is 1" {
	run -1 --separate-stderr kprof decode after <<<$'fine\nRIP: 0010:plain+0x1/0x7777'
	same $'fine\nRIP: 0010:plain+0x1/0x7777' "$output"
	says 'line 2: after has no plain+0x1/0x7777'
	id=$(readelf -n after | sed -n 's/.*Build ID: //p')
	kprof decode after <<<"CPU: 0 PID: 1 Comm: sh Not tainted 6.12.0 #1 $id"
	run -1 kprof decode after <<<"CPU: 0 PID: 1 Comm: sh Not tainted 6.12.0 #1 $(tr 0-9a-f 1-9a-f0 <<<"$id")"
	says 'the log is of build-id'
	strip -g after
	run -1 kprof decode after </dev/null
	says 'its code map has been stripped'
}

@test "a guest that crashes in a moved function gives the unoptimised kernel's oops" {
	need_demo optimized.bzImage
	need qemu-system-x86_64
	mkdir trouble
	cp "$ROOT"/tests/fixtures/trouble/* trouble
	env -i PATH="$PATH" make -s -j2 -C "$DEMO/build" M="$PWD/trouble" modules
	for kernel in baseline optimized; do
		run -1 kprof boot "$DEMO/$kernel.bzImage" --skip counts,ftrace,events,unwind,kprobes --log $kernel.log \
			--module trouble/trouble.ko -- sh -c 'echo pointer >/sys/module/trouble/parameters/cause'
	done
	frames() {
		sed -n '/RIP: 0010/,/<\/TASK>/p' | grep -v ' ? ' | grep -oE '[a-zA-Z_0-9.]+\+0x[0-9a-f]+/0x[0-9a-f]+'
	}
	frames <baseline.log >expected
	grep -q '^iput+' expected
	[ "$(head -n 1 expected)" != "$(frames <optimized.log | head -n 1)" ]
	kprof decode "$DEMO/optimized.vmlinux" <optimized.log >decoded
	frames <decoded | diff expected -
}
