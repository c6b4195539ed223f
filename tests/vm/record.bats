#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `kprof record --vm` on the demo's kernel.

load ../support/common
load ../support/demo

setup() {
	need_demo baseline.bzImage linked.vmlinux build/fs/minix/minix.ko
	need qemu-system-x86_64
	mkdir "$BATS_TEST_TMPDIR/a b,c"
	cd "$BATS_TEST_TMPDIR/a b,c" || return
	cp "$DEMO/baseline.bzImage" 'bz,Image 1'
}

build_id() {
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

symbol() {
	nm "$DEMO/linked.vmlinux" | awk -v name="$1" '$3 == name { print "0x" $1 }'
}

@test "perf reads the built-in workload's recording, with the kernel and the module in place" {
	need perf
	local module=$DEMO/build/fs/minix/minix.ko text
	kprof record --vm 'bz,Image 1' -o 'out, 1' --module "$module" --period 1009 --seed 1 --duration 0.1 --json >json

	same "$(build_id "$DEMO/linked.vmlinux") [kernel.kallsyms] $(build_id "$module") [minix]" \
		"$(perf buildid-list -i 'out, 1' | xargs)"
	run -0 perf report -i 'out, 1' --header-only
	says "os release : $(cat "$DEMO/build/include/config/kernel.release")"

	perf script -i 'out, 1' -k "$DEMO/linked.vmlinux" --show-mmap-events -F ip,sym,brstacksym >listing
	printf -v text '%#x' $(($(symbol _text) + $(jq -r .slide json)))
	grep -F "[$text($(printf '%#x' $(($(symbol _etext) - $(symbol _text))))) @ $text]: x [kernel.kallsyms]_text" listing
	grep 'MMAP.*0xffffffffc.*\[minix\]' listing
	same "$(jq .samples json)" "$(grep -vc MMAP listing)"
	same "$(jq .samples json)" "$(jq '.emulator_counts.taken_branches / 1009 | floor' json)"

	# The servers' work, and entries from user space, as hardware has them.
	for place in tcp_ack do_epoll_wait virtnet_poll; do
		grep -q "/$place+0x" listing
	done
	grep -q '\[unknown\]/entry_SYSCALL_64+0x0/' listing
	run -1 grep -q '/\[unknown\]/' listing

	# Each run of code starts where one branch lands and ends, further on, where the next leaves.
	perf script -i 'out, 1' -F brstack | awk '{
		for (i = 1; i < NF; i++) {
			split($i, newer, "/"); split($(i + 1), older, "/")
			if (length(newer[1]) == 18) { runs++; backwards += newer[1] "" < older[2] "" }
		}
	} END { exit !(runs > 100000 && backwards == 0) }'
}

@test "a script runs static and dynamic programs on its data, and a seed repeats it exactly" {
	mkdir 'lib s' data
	echo 'int answer(void) { return 42; }' >library.c
	echo 'int answer(void); int main(void) { return answer(); }' >main.c
	gcc -shared -fPIC -o 'lib s/libanswer.so' library.c
	gcc -o dynamic main.c -L'lib s' -lanswer -Wl,-rpath,'$ORIGIN/lib s'
	gcc -static -o static main.c library.c
	echo 'from a directory' >data/file
	echo 'from an argument' >'in put'
	cat >'my script' <<-'END'
		#!/usr/bin/env sh
		./dynamic; echo "dynamic $?"
		./static; echo "static $?"
		cat data/file "$1"
		printf '<%s>\033[2J\n' "$2"
		echo network: $(ls /sys/class/net)
	END
	chmod +x 'my script'

	for name in first second; do
		run -0 kprof record --vm 'bz,Image 1' -o $name --seed 3 --add data -- \
			'./my script' 'in put' '--help; $x'
	done
	says 'workload: dynamic 42'
	says 'workload: static 42'
	says 'workload: from a directory'
	says 'workload: from an argument'
	says 'workload: <--help; $x>\x1b[2J'
	says $'workload: network: eth0 lo\n'
	cmp first second
}

@test "a failing workload is reported, and the older recording stays" {
	echo older >perf.data
	run -1 kprof record --vm 'bz,Image 1' -- sh -c 'echo last words >&2; exit 3'
	says 'workload: last words'
	says 'sh exited with status 3'
	same older "$(cat perf.data)"
}
