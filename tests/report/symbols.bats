#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# Where the names in a report come from.

load ../support/common
load ../support/recorded
load ../support/reports

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	"$FIXTURE/link-kernel" "$VMLINUX"
	gcc -O2 -g -fPIC -shared -Wl,--build-id "$FIXTURE/program.c" -o whole
	objcopy --only-keep-debug whole libwork.debug
	strip whole -o libwork.so
	cat >module.c <<-'EOF'
		void elsewhere(void);
		int first(int n) { return n + 1; }
		__attribute__((section(".init.text"))) int early(int n) { return n + 2; }
		__attribute__((section(".text.unlikely"), aligned(256))) int second(int n) { elsewhere(); return n; }
	EOF
	gcc -O1 -g -fno-pic -mcmodel=kernel -c module.c
	ld -r --build-id module.o -o my-module.ko
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{whole,libwork.*,my-module.ko} .
	ID=$(build_id whole)
	mkdir lib
	mv libwork.so lib
	record_library
}

teardown() {
	[ -z "${server:-}" ] || kill "$server"
}

# Two samples in an exported function, and one in a local one.
record_library() {
	at() {
		echo $((0x100000 + 0x$(nm whole | awk -v name="$1" '$3 == name { print $1 }')))
	}
	make_recording perf.data 'event cpu-clock fields=7' 'pid 5' "mmap $PWD/lib/libwork.so 0x100000 0x10000 0 ${1-$ID}" \
		"times 2 sample $(at work)" "sample $(at dispatch)"
}

# found [OPTION...]: the source of the symbols, the functions, and why the rest has none.
found() {
	kprof report -p perf.data --json "$@" >json
	values '(.objects[].symbols, .functions[].name, .unattributed[].id) // empty'
}

has_lines() {
	kprof annotate -p perf.data -f dispatch "$@" >text
	grep -q 'program.c:.* switch (value)' text
}

@test "a stripped library has its exported names, and the rest is not guessed" {
	same 'dynsym work stripped' "$(found)"
}

@test "a debug file by its link: beside the file, in .debug, and not one of another build" {
	objcopy --add-gnu-debuglink=libwork.debug lib/libwork.so
	cp libwork.debug lib
	same 'debug file work dispatch' "$(found)"
	has_lines
	same "$(kprof report -p perf.data --json | jq .functions)" "$(kprof report -p - --json < <(cat perf.data) | jq .functions)"
	mkdir lib/.debug
	mv lib/libwork.debug lib/.debug
	same 'debug file work dispatch' "$(found)"
	gcc -O1 -g -fPIC -shared "$FIXTURE/program.c" -o lib/.debug/libwork.debug
	same 'dynsym work stripped' "$(found)"
}

@test "with no build-id, the link's checksum decides" {
	gcc -O2 -g -fPIC -shared -Wl,--build-id=none "$FIXTURE/program.c" -o whole
	objcopy --only-keep-debug whole libwork.debug
	objcopy -S --add-gnu-debuglink=libwork.debug whole lib/libwork.so
	record_library ''
	cp libwork.debug lib
	same 'debug file work dispatch' "$(found)"
	echo >>lib/libwork.debug
	same 'dynsym work stripped' "$(found)"
}

@test "a debug file by its build-id under --root or --search, or given by itself" {
	mkdir -p "root/usr/lib/debug/.build-id/${ID:0:2}" "root$PWD"
	cp libwork.debug "root/usr/lib/debug/.build-id/${ID:0:2}/${ID:2}.debug"
	same 'debug file work dispatch' "$(found --search root/usr/lib/debug)"
	same 'debug file work dispatch' "$(found --search libwork.debug)"
	mv lib "root$PWD"
	same 'no-file' "$(found)"
	same 'debug file work dispatch' "$(found --root root)"
	has_lines --root root
	run -2 kprof report libwork.debug -p perf.data
	says 'its debug file with --search'
}

@test "a profile of a stripped program is read with its debug file" {
	printf 'no_lbr\n1 dispatch/1 0 3\n' >profile
	kprof report lib/libwork.so --profile profile --search libwork.debug --json >json
	same 'dispatch 3' "$(values '.functions[] | .name, .count')"
}

@test ".gnu_debugdata adds the local functions to the exported ones" {
	need xz
	objcopy -S --keep-symbol=dispatch libwork.debug mini
	xz mini
	objcopy --add-section .gnu_debugdata=mini.xz lib/libwork.so
	same '.gnu_debugdata work dispatch' "$(found)"
	head -c 200 mini.xz >cut.xz
	objcopy --update-section .gnu_debugdata=cut.xz lib/libwork.so
	same 'dynsym work stripped' "$(found)"
}

@test "a file that was replaced is not used, perf's copy is, and a pipe is never opened" {
	gcc -O1 -fPIC -shared "$FIXTURE/program.c" -o lib/libwork.so
	same other-build "$(found)"
	run -1 kprof report lib/libwork.so -p perf.data
	says 'recorded on another build'
	rm lib/libwork.so
	mkfifo lib/libwork.so
	same no-file "$(found)"
	install -D whole "$PERF_BUILDID_DIR/.build-id/${ID:0:2}/${ID:2}/elf"
	same 'symtab work dispatch' "$(found)"
}

@test "debuginfod is asked only where it is configured, and only for what is missing" {
	[[ $(PATH=$PATH:/sbin ldconfig -p) == *libdebuginfod.so.1* ]] || skip 'libdebuginfod is not installed'
	install -D libwork.debug "served/buildid/$ID/debuginfo"
	install -D lib/libwork.so "served/buildid/$ID/executable"
	mkfifo log
	(cd served && exec "$TOOLS/serve-files" >../log 3>&-) &
	server=$!
	exec 7<log
	read -r port <&7
	export DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
	asked() {
		local path
		while read -r -t 0.1 path <&7; do echo "${path##*/}"; done | xargs
	}

	same 'dynsym work stripped' "$(found)"
	same 'dynsym work stripped' "$(DEBUGINFOD_URLS='' found)"
	export DEBUGINFOD_URLS=http://127.0.0.1:$port
	same 'debug file work dispatch' "$(found --search libwork.debug)"
	same '' "$(asked)"
	same 'debug file work dispatch' "$(found)"
	same debuginfo "$(asked)"
	rm lib/libwork.so
	has_lines
	same executable "$(asked)"
}

record_module() {
	record perf.data "event cpu-clock fields=7;release 6.12.0-test;build-id [my_module] ${1:-$(build_id my-module.ko)}" \
		'module [my_module] 0xffffffffc0100000 0x1000' 'times 4 sample @looper' \
		'times 3 sample 0xffffffffc0100000' 'times 2 sample 0xffffffffc0100100' 'sample 0xffffffffc0700004'
}

@test "a module is laid out as the kernel loads it, compressed or not; vmlinux is found by its release" {
	need xz zstd
	record_module
	same 'no-file no-vmlinux' "$(found | cut -d ' ' -f 1,2)"
	install -D "$VMLINUX" root/usr/lib/debug/boot/vmlinux-6.12.0-test
	directory=root/lib/modules/6.12.0-test/kernel/fs
	for form in cat: xz:.xz gzip:.gz zstd:.zst; do
		rm -rf $directory
		mkdir -p $directory
		"${form%:*}" <my-module.ko >"$directory/my-module.ko${form#*:}"
		same 'symtab symtab looper first second unmapped-kernel' "$(found --root root)"
	done
	run -0 kprof annotate -p perf.data --root root -f second
	says 'module.c:4'
	grep -E 'callq? +elsewhere$' <<<"$output"
	record_module 0123456789abcdef0123456789abcdef01234567
	same 'symtab looper other-build unmapped-kernel' "$(found --root root)"
}

@test "kallsyms alone names the kernel, its modules, and one that was loaded later" {
	record_module
	write_kallsyms kallsyms
	sed -i '$d' kallsyms
	printf '%b\n' 'ffffffffc0100100 t second\t[my_module]' 'ffffffffc0100000 t first\t[my_module]' \
		'ffffffffc0700000 t late\t[later]' >>kallsyms
	expected='kallsyms kallsyms kallsyms looper first second late'
	same "$expected" "$(found --kallsyms kallsyms)"
	sed '1s/^/\xef\xbb\xbf/; s/$/\r/' kallsyms >saved
	same "$expected" "$(found --kallsyms saved)"
	run -0 kprof annotate -p perf.data --kallsyms kallsyms --top 1
	says 'only offsets are shown'

	# System.map is as of a boot with slide 0, and says nothing of modules.
	nm -n "$VMLINUX" >System.map
	same 'kallsyms looper no-file unmapped-kernel' "$(found --kallsyms System.map)"
	sed 's/^[0-9a-f]*/0000000000000000/' kallsyms >hidden
	run -1 kprof report -p perf.data --kallsyms hidden
	says kptr_restrict
}

@test "a kernel whose address was hidden from perf needs kallsyms" {
	make_recording perf.data 'event cpu-clock fields=7' 'kernel _text 0' 'sample @looper'
	write_kallsyms kallsyms
	same hidden "$(found)"
	run -1 kprof report "$VMLINUX" -p perf.data
	says 'give --kallsyms'
	same 'symtab looper' "$(found "$VMLINUX" --kallsyms kallsyms)"
	same 'kallsyms looper' "$(found --kallsyms kallsyms)"
}
