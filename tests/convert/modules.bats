#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Profiles of modules: making them, carrying them in a kernel's profile, and following code that a
# change of configuration moves.

load ../support/common
load ../support/demo
load ../support/perf
load ../support/recorded

BASE=0xffffffffc0345000

# link_module FILE NAME [GCC-OPTION...]: also leaves the symbols, with the labels, in FILE.labels.
link_module() {
	mkdir -p "$(dirname "$1")"
	gcc -c -DMODULE="$2" "${@:3}" "$FIXTURE/module.S" -o "$1.tmp"
	ld -r --build-id -z noexecstack "$1.tmp" -o "$1"
	objdump -t "$1" >"$1.labels"
	objcopy -w --strip-symbol='at_*' "$1"
	rm "$1.tmp"
}

# link_in VMLINUX [GCC-OPTION...]: the kernel with the driver built in.
link_in() {
	gcc -c "${@:2}" "$FIXTURE/module.S" -o builtin.o
	"$FIXTURE/link-kernel" "$1" 1 builtin.o
}

# loaded FILE BASE UNLIKELY < TEXT: replaces each %NAME by its address, with .text.unlikely at that
# offset. NAME is a symbol of the module, or a label without its at_.
loaded() {
	local value section name edits=''
	while read -r value section name; do
		[ "$section" = .text ] || value=$(printf %x $((0x$value + $3)))
		edits+=$(printf 's/%%%s\\b/%#x/g;' "${name#at_}" $(($2 + 0x$value)))
	done < <(awk 'NF > 3 && $(NF - 2) ~ /^\.text/ && $NF !~ /^\./ { print $1, $(NF - 2), $NF }' "$1.labels")
	sed "$edits"
}

# A call from the kernel, and twice round the loop of transmit: once with both calls, once idle.
RUN='sample 0 @pointer/%transmit %import/@looper @done/%back %inner/%helper %fast/%helped %helped/%count'
RUN+=' %more/%next %idle/%count %sent/@indirect_done'
LINES='1 helper/1 3 1 helper/1 7 0 1
1 transmit 0 1 transmit 5 0 1
1 transmit 7 1 transmit 9 0 1
1 transmit 7 1 transmit 16 0 1
1 transmit 9 1 looper 0 0 1
1 transmit 11 1 helper/1 0 0 1
1 transmit 11 1 transmit 16 0 1
1 transmit 18 1 transmit 5 0 1
1 transmit 18 1 transmit 1a 0 1
0 [unknown] 0 1 transmit 0 0 1'

# record_driver OUTPUT FILE [LINE...]: the kernel's loop and RUN, with FILE loaded at $BASE.
record_driver() {
	record "$1" "build-id [driver] $(build_id "$2")" "module [driver] $BASE 0x9000" "${@:3}" "$LOOP" \
		"$(loaded "$2" "$BASE" "${UNLIKELY:-0x200}" <<<"$RUN")"
}

# part_of PROFILE MODULE
part_of() {
	jq -r --arg name "$2" '.modules[] | select(.module == $name) | .fdata[]' "$1.meta"
}

# convert_both: makes mods/driver.ko, and the profile `all` of it and the kernel.
convert_both() {
	link_module mods/driver.ko driver
	record_driver perf.data mods/driver.ko
	kprof convert "$VMLINUX" --modules mods -p perf.data -o all
}

@test "a module's profile is the same wherever it was loaded" {
	link_module driver.ko driver
	record_driver perf.data driver.ko
	kprof convert driver.ko -p perf.data -o out --json >json
	same "$LINES" "$(cat out)"
	same "driver 6.12.0-test $(build_id driver.ko)" "$(jq -r '.module, .release, .build_id' out.meta | xargs)"
	same 'build-id null 0' "$(jq -r '.inputs[0].evidence, .inputs[0].slide, .counts.mismatched' json | xargs)"

	BASE=0xffffffffa0001000 SLIDE=0x200000 record_driver other.data driver.ko
	kprof convert driver.ko -p other.data -o other
	cmp out other
	cmp out.meta other.meta
}

@test "a kernel that cannot unload modules does not keep their exit code in their text" {
	link_module driver.ko driver -DNO_UNLOAD
	UNLIKELY=0x100 record_driver perf.data driver.ko
	kprof convert driver.ko -p perf.data -o out
	same "$LINES" "$(cat out)"
}

@test "--modules puts the modules in the meta file, and leaves the kernel's fdata as it was" {
	need xz
	convert_both
	same "$LINES" "$(part_of all driver)"
	kprof convert "$VMLINUX" -p perf.data -o alone
	cmp all alone
	diff <(jq 'del(.modules)' all.meta) <(jq . alone.meta)
	grep -x '0 \[unknown\] 0 1 looper 0 0 1' all

	echo driver.o >mods/modules.order
	kprof convert "$VMLINUX" --modules mods/modules.order -p perf.data -o ordered -j 3
	cmp all.meta ordered.meta
	xz mods/driver.ko
	kprof convert "$VMLINUX" --modules mods -p perf.data -o packed --json >json
	cmp all.meta packed.meta
	same 'mods/driver.ko.xz driver 10' "$(jq -r '.modules[].path, (.module_profiles[] | .name, .lines)' json | xargs)"

	run -0 kprof convert "$VMLINUX" --modules mods -p perf.data -o -
	says "the modules' profiles are left out"
	run -2 kprof convert "$VMLINUX" --modules absent -p perf.data -o out
	says 'absent: cannot read'
}

@test "plain samples are profiled too" {
	link_module mods/driver.ko driver
	record_driver perf.data mods/driver.ko "times 4 sample $(loaded mods/driver.ko $BASE 0x200 <<<%fast)"
	kprof convert "$VMLINUX" --modules mods -p perf.data -o all --no-lbr
	same "$(head -n 1 all)"$'\n1 helper/1 3 4' "$(part_of all driver)"
}

@test "perf's mapping of a module may cover its neighbour, and code that is not its text" {
	link_module mods/driver.ko driver
	link_module mods/below.ko below
	# The first branch is where the file's init code would be, if it were part of the text.
	record_driver perf.data mods/driver.ko "module [below] $((BASE - 0x1000)) 0x9000" \
		"sample 0 $((BASE + 0x210))/$((BASE + 0x212)) $((BASE + 0x3000))/$((BASE + 0x3010))"
	kprof convert "$VMLINUX" --modules mods -p perf.data -o all
	same driver "$(jq -r '.modules[].module' all.meta)"
	same "$LINES" "$(part_of all driver)"
	kprof report mods/driver.ko -p perf.data --json | jq -e 'any(.functions[]; .name == "transmit")'
}

@test "an interrupt in a module is neither an edge nor a mismatch" {
	link_module driver.ko driver
	record_driver perf.data driver.ko \
		"$(loaded driver.ko $BASE 0x200 <<<'sample 0 %back/@asm_sysvec_timer @iret/%back')"
	kprof convert driver.ko -p perf.data -o out --json >json
	same "$LINES" "$(cat out)"
	same '1 0' "$(jq '.counts | .interrupt, .mismatched' json | xargs)"
}

@test "a file of another build is refused, or left out" {
	link_module right/driver.ko driver
	link_module mods/driver.ko driver -DEDITED
	link_module other.ko other
	record_driver perf.data right/driver.ko
	run -1 kprof convert mods/driver.ko -p perf.data -o out
	says "the module had the build-id $(build_id right/driver.ko), and mods/driver.ko has"
	run -1 kprof convert other.ko -p perf.data -o out
	says 'lists no module with the name or build-id of other.ko'

	run -0 kprof convert "$VMLINUX" --modules mods -p perf.data -o out
	says 'module driver is left out: perf.data: recorded on another build'
	same null "$(jq .modules out.meta)"
	run -0 kprof convert "$VMLINUX" --modules mods -p perf.data -o out --ignore-build-id
	says 'module driver is left out: perf.data: '
	says 'of its branches in mods/driver.ko do not'
	same null "$(jq .modules out.meta)"
	run -0 kprof convert "$VMLINUX" --modules other.ko -p perf.data -o out
	says 'module driver is left out: --modules has no file of that name'
	kprof convert "$VMLINUX" --modules mods --modules right -p perf.data -o out
	same "$LINES" "$(part_of out driver)"
}

@test "without a build-id, the name and the release identify a module" {
	link_module driver.ko driver
	local run
	run=$(loaded driver.ko $BASE 0x200 <<<"$RUN")
	record perf.data 'release 6.12.0-test' "module /lib/modules/driver.ko.zst $BASE 0x1000" "$run"
	run -0 kprof convert driver.ko -p perf.data -o out
	says 'no build-id confirms driver.ko'
	same "$LINES" "$(cat out)"
	record perf.data 'release 6.13.0' "module [driver] $BASE 0x1000" "$run"
	run -1 kprof convert driver.ko -p perf.data -o out
	says 'recorded on Linux 6.13.0, and driver.ko is for 6.12.0-test'
}

@test "a stripped module takes its symbols from its debug file" {
	convert_both
	local id debug=root/usr/lib/debug/.build-id
	id=$(build_id mods/driver.ko)
	objcopy --only-keep-debug mods/driver.ko driver.debug
	strip --strip-unneeded mods/driver.ko
	kprof convert mods/driver.ko -p perf.data -o out
	run -1 grep helper out

	mkdir -p "$debug/${id:0:2}"
	cp driver.debug "$debug/${id:0:2}/${id:2}.debug"
	kprof convert mods/driver.ko -p perf.data -o out --root root
	same "$LINES" "$(cat out)"
	mkdir debug
	mv driver.debug debug/driver.ko.debug
	kprof convert "$VMLINUX" --modules debug --modules mods -p perf.data -o out
	cmp all.meta out.meta
	run -2 kprof convert debug/driver.ko.debug -p perf.data -o out
	says 'holds no code'
}

@test "a damaged part names its module" {
	convert_both
	sed -i 's/"1 transmit 9 1 looper 0 0 1"/"1 transmit 9"/' all.meta
	run -2 kprof modules all
	says 'all.meta: module driver: "fdata": line 5: expected'
}

@test "merge adds up modules by name, and joins a module's own file to the kernel's" {
	convert_both
	kprof convert mods/driver.ko -p perf.data -o own
	kprof convert "$VMLINUX" -p perf.data -o alone
	kprof merge own alone -o joined
	cmp all joined
	cmp all.meta joined.meta

	cp own own2 && cp own.meta own2.meta
	kprof merge own own2 -o twice
	same "${LINES// 0 1$'\n'/ 0 2$'\n'}" "$(sed '$s/2$/1/' twice)"
	same driver "$(jq -r .module twice.meta)"
	kprof merge --weighted-input 3,all own -o weighted
	part_of weighted driver | grep -x '1 transmit 9 1 looper 0 0 4'
	same 2 "$(jq '.modules[0].recorded_weights["helper/1"]' weighted.meta)"

	link_module edited.ko driver -DEDITED
	kprof retarget edited.ko --profile all -o edited
	run -1 kprof merge all edited -o out
	says 'module driver: edited: is of another'
	rm alone.meta
	run -1 kprof merge all alone -o out
	says "lose the modules' profiles"
}

@test "retarget remaps a module, alone or with its kernel" {
	convert_both
	link_module new/driver.ko driver -DEDITED
	record_driver new.data new/driver.ko
	kprof convert new/driver.ko -p new.data -o expected
	kprof retarget new/driver.ko --profile all -o out
	cmp expected out
	cmp expected.meta out.meta

	kprof retarget "$VMLINUX" --modules new --profile all -o out --json >json
	same "$(cat expected)" "$(part_of out driver)"
	same 'driver 9 9' "$(jq -r '.modules[] | .name, .weight, .kept' json | xargs)"
	kprof retarget "$VMLINUX" --profile all -o out
	same "$LINES" "$(part_of out driver)"
	run -1 kprof retarget "$VMLINUX" --profile expected -o out
	says 'is a profile of the module driver, not of'
}

@test "a module that is now built in keeps its profile, and its calls count once" {
	convert_both
	link_in builtin -DEDITED
	kprof retarget builtin --profile all -o out --min-fit 100
	grep -x '1 transmit c 1 looper 0 0 1' out
	run -1 grep 'unknown.* looper 0' out
	same '1 1' "$(jq -r '.functions[] | select(.name | startswith("helper/")) | .file' out.meta | uniq -c | awk '{ print $1 }' | xargs)"
	same $(($(wc -l <all) + 9)) "$(wc -l <out)"
}

@test "built-in code that is now a module keeps its profile, and is not lost from the kernel's" {
	link_in builtin
	local run=${RUN//%/@}
	# The driver's helper is in .text.unlikely, so it comes first, and is the one that @helper names.
	VMLINUX=builtin record perf.data '' "times 5 $run" 'sample 0 @again/@head'
	kprof convert builtin -p perf.data -o old
	link_module mods/driver.ko driver -DEDITED
	record_driver new.data mods/driver.ko
	kprof convert mods/driver.ko -p new.data -o expected
	kprof retarget mods/driver.ko --profile old -o out --min-fit 100
	same "$(sed 's/1$/5/' expected)" "$(cat out)"
	run -0 kprof check mods/driver.ko --profile old --min-fit 100

	# A build checks vmlinux when it has compiled the modules, and has not yet linked them.
	mkdir build
	gcc -c -DEDITED "$FIXTURE/module.S" -o build/driver.o
	printf '%s\n' driver.o uncompiled.o >build/modules.order
	run kprof check "$VMLINUX" --profile old
	says profile.fit
	run kprof check "$VMLINUX" --profile old --modules build/modules.order --min-fit 100
	says 'old: 100.0%'

	run -1 kprof retarget "$VMLINUX" --profile old -o out --min-fit 90
	kprof retarget "$VMLINUX" --modules mods --profile old -o out --min-fit 100
	grep -x '0 \[unknown\] 0 1 looper 0 0 5' out
	same "$(sed 's/1$/5/' expected)" "$(part_of out driver)"
}

@test "kprof modules lists the files that have a profile, with a digest of only their part" {
	convert_both
	# This one shares nothing with the profile but the name of one local function.
	link_module mods/idle.ko idle -Dtransmit=receive -Dcmp=test
	printf '%s\n' idle.o driver.o >mods/modules.order
	run -0 kprof modules all
	says '10 in     2 functions  driver'
	kprof modules all --modules mods/modules.order >first
	same mods/driver.ko "$(cut -d ' ' -f 2 first)"
	run -1 kprof retarget mods/idle.ko --profile all -o out
	says 'holds no profile for the module idle'

	record_driver more.data mods/driver.ko "$LOOP"
	kprof convert "$VMLINUX" --modules mods -p more.data -o more
	kprof modules more mods/*.ko | cmp first -
	kprof convert "$VMLINUX" --modules mods -p perf.data more.data -o sum
	kprof modules sum mods/driver.ko --json >json
	same mods/driver.ko "$(jq -r '.modules[].path' json)"
	run -1 grep "$(jq -r '.modules[].digest' json)" first
}

@test "report and annotate take a module's part" {
	convert_both
	kprof report mods/driver.ko --profile all --json >json
	same 'transmit 8 helper 1' "$(jq -r '.functions[] | select(.count > 0) | .name, .count' json | xargs)"
	run -0 kprof annotate mods/driver.ko --profile all transmit
	says looper
}

# shares PROFILE: each line with its count as a share of the total, for the lines above 1%.
shares() {
	awk '{ count[NR] = $NF; total += $NF; NF -= 2; line[NR] = $0 }
		END { for (i = 1; i <= NR; i++) if (count[i] > total / 100) print line[i] "," 100 * count[i] / total }' "$1"
}

@test "a guest's module: its loops have their lengths, and after optimising it converts to the same" {
	need_demo baseline.bzImage linked.vmlinux
	need qemu-system-x86_64 llvm-bolt-22
	build_busy "$ROOT" "$DEMO/build"
	printf '%s\n' '#!/bin/sh' 'echo 20000 >/sys/module/busy/parameters/rounds' >workload
	chmod +x workload
	kprof record --vm "$DEMO/baseline.bzImage" --module module/busy.ko -o perf.data --seed 1 -- ./workload
	kprof convert "$DEMO/linked.vmlinux" --modules module -p perf.data -o all
	kprof convert module/busy.ko -p perf.data -o before --json >json
	same "$(cat before)" "$(part_of all busy)"
	same 0 "$(jq .counts.mismatched json)"
	# The loops go round 30 and 11 times, so they jump back 29 and 10 times.
	awk '$2 == $5 && $8 > most[$2] { most[$2] = $8 }
		END { ratio = most["busy_often/1"] / most["busy_seldom/1"]; exit !(ratio > 2.6 && ratio < 3.2) }' before

	kprof optimize module/busy.ko --profile all --split -o busy.ko
	kprof record --vm "$DEMO/baseline.bzImage" --module busy.ko -o again.data --seed 1 -- ./workload
	kprof convert busy.ko -p again.data -o after --json >json
	jq -e '.restored_functions > 0 and .counts.mismatched == 0' json
	diff <(grep -v profile_digest before.meta) <(grep -v profile_digest after.meta)
	paste -d , <(shares before) <(shares after) | awk -F , '$1 != $3 || ($2 - $4) ^ 2 > 1 { print; bad = 1 } END { exit bad }'
}
