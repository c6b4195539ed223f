#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016,SC2086,SC2094
# The rules for outputs, and for a profile with its meta file, in every command.

load ../support/common
load ../support/recorded

# Each ends with the option that names its output.
WRITERS=('convert vmlinux -p perf.data -o' 'merge p -o' 'retarget vmlinux --profile p -o'
	'report vmlinux --profile p --html' 'callgraph vmlinux --profile p -o')

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	umask 022
	cp "$VMLINUX" vmlinux
	record perf.data '' "$LOOP"
	kprof convert vmlinux -p perf.data -o p >/dev/null
}

# into FILE ARG...: runs kprof with its standard output added to FILE.
into() {
	kprof "${@:2}" >>"$1"
}

@test "standard output gets the data alone, under any of its names" {
	ln -s /dev/stdout link
	for writer in "${WRITERS[@]}"; do
		kprof $writer expected
		for name in - /dev/stdout /dev/fd/1 /proc/self/fd/1 /dev/fd/5 link; do
			kprof $writer $name 5>&1 | cmp - expected
			run -2 kprof $writer $name --json
		done
		says 'cannot both go to standard output'
	done
	[ ! -e ./- ]
	[ ! -e link.meta ]
}

@test "a descriptor is written to where it stands" {
	for writer in "${WRITERS[@]}"; do
		kprof $writer expected
		{ echo before && kprof $writer /dev/stdout && echo after; } >log
		cmp log <(echo before && cat expected && echo after)
		echo before >log
		kprof $writer /dev/fd/5 5>>log
		into log $writer log
		cmp log <(echo before && cat expected expected)
	done
	[ ! -e log.meta ]
}

@test "a FIFO and a device stay what they are, and get no meta file" {
	mkfifo fifo
	ln -s /dev/null null
	for writer in "${WRITERS[@]}"; do
		kprof $writer expected
		timeout 60 cat fifo >got &
		kprof $writer fifo
		wait $!
		cmp got expected
		kprof $writer null --json >/dev/null
	done
	[ -p fifo ]
	[ -L null ]
	[ ! -e fifo.meta ]
	[ ! -e null.meta ]
	[ ! -e /dev/null.meta ]
}

@test "a replaced file keeps its mode, and a new meta file takes its profile's" {
	for writer in "${WRITERS[@]}"; do
		for mode in 600 664; do
			install -m $mode /dev/null out
			kprof $writer out
			same $mode "$(stat -c %a out)"
		done
	done
	install -m 600 /dev/null private
	kprof merge p -o private
	same 600 "$(stat -c %a private.meta)"
	chmod 640 private.meta
	kprof merge p -o private
	same '600 640' "$(stat -c %a private private.meta | xargs)"
}

@test "a link is written through, also if its file does not exist yet" {
	mkdir store
	ln -s store/k link
	kprof merge p -o link
	[ -L link ]
	cmp p store/k
	same 'k k.meta' "$(find store -type f -printf '%f\n' | sort | xargs)"
}

@test "no output lands on an input or its meta file, under any name" {
	ln -s p symbolic
	ln p.meta hard
	sha1sum p p.meta vmlinux >sums
	for writer in "${WRITERS[@]:1}" 'check vmlinux --profile p --skip-funcs-file' \
		'optimize vmlinux --profile p -o' 'optimize vmlinux --profile p -o out --bolt-log'; do
		for name in p ./p.meta symbolic hard; do
			run -2 kprof $writer $name
			says 'would replace the input'
		done
		run -2 into p $writer -
		says 'standard output: writing it would replace the input p'
	done
	run -2 into vmlinux optimize vmlinux --profile p -o -
	says 'would replace the input'
	sha1sum -c sums
}

@test "what belongs to an input, or lies in an input's directory, is protected too" {
	mkdir fleet
	cp p fleet/bare
	ln -s p.meta other.meta
	for command in 'merge fleet -o fleet/bare' 'merge fleet -o fleet/bare.meta' 'merge p -o other' \
		'convert vmlinux -p perf.data -o perf.data.kallsyms' \
		'boot bzImage --add fleet --log fleet/bare -- true' \
		'record --vm bzImage --modules fleet -o fleet/bare'; do
		run -2 kprof $command
		says 'would replace the input'
	done
	cmp p fleet/bare
}

@test "an input that is found during the work is not replaced" {
	local id
	id=$(build_id vmlinux)
	mkdir -p "debug/.build-id/${id:0:2}"
	cp vmlinux "debug/.build-id/${id:0:2}/${id:2}.debug"
	strip vmlinux
	run -2 kprof report vmlinux --profile p --search debug --html debug/.build-id/*/*.debug
	says 'would replace the input'
	cmp "$VMLINUX" debug/.build-id/*/*.debug
	kprof report vmlinux --profile p --search debug --html debug/page.html
	kprof report vmlinux --profile p --search debug --html debug/page.html
}

@test "two outputs cannot be one file" {
	ln -s out link
	for pair in 'out ./out' 'out link' '- /dev/stdout'; do
		run -2 kprof optimize vmlinux --profile p -o "${pair% *}" --bolt-log "${pair#* }"
		says 'two outputs name the same file'
		run -2 kprof record --vm bzImage -o "${pair% *}" --log "${pair#* }"
		says 'two outputs name the same file'
	done
}

@test "an output that cannot be written is reported before any input is read" {
	mkdir directory taken.meta
	for name in absent/out directory p/out /dev/full /dev/fd/77 '' "$(printf %0300d 0)"; do
		for command in 'convert vmlinux -p - -o' 'merge - -o' 'report vmlinux -p - --html' \
			'callgraph vmlinux -p - -o' 'retarget vmlinux --profile /dev/stdin -o' \
			'optimize /dev/stdin --profile p -o' 'boot /dev/stdin --log' \
			'optimize /dev/stdin --profile p -o out --bolt-log' \
			'check /dev/stdin --skip-funcs-file' 'record --vm /dev/stdin -o'; do
			{
				run -2 kprof $command "$name"
				same unread "$(cat)"
			} < <(echo unread)
			says "$name: cannot write"
		done
	done
	{
		run -2 kprof convert vmlinux -p - -o taken
		same unread "$(cat)"
	} < <(echo unread)
	says 'taken.meta: cannot write'
}

@test "a profile that is out of step with its meta file is an error in every command" {
	sed -i '$d' p
	for command in 'merge p -o out' 'retarget vmlinux --profile p -o out' \
		'report vmlinux --profile p' 'annotate vmlinux looper --profile p' \
		'callgraph vmlinux --profile p'; do
		run -2 kprof $command
		says 'p: does not match its meta file p.meta'
	done
	: >p
	run -2 kprof merge p -o out
	says 'does not match its meta file'
	[ ! -e out ]
}

@test "both remedies for a profile that was edited on purpose work" {
	sed -i '$d' p
	run -2 kprof merge p -o out
	[[ $output =~ to\ \"([0-9a-f]{16})\" ]]
	sed -i -E "s/(\"profile_digest\": \")[0-9a-f]+/\1${BASH_REMATCH[1]}/" p.meta
	kprof merge p -o out --json | jq -e .has_meta
	rm p.meta
	kprof merge p -o out
	cmp p out
	[ ! -e out.meta ]
}

@test "a pair that an editor saved again is still in step" {
	for file in p p.meta; do
		{ printf '\xef\xbb\xbf' && sed 's/$/\r/' $file | head -c -2; } >saved${file#p}
	done
	kprof merge saved -o out
	cmp p out
	cmp p.meta out.meta
	iconv -t UTF-16 p.meta >saved.meta
	run -2 kprof merge saved -o out
	says 'saved.meta: is in UTF-16'
}
