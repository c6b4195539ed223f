#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `kprof retarget`, tested by what the later edition of a program really does.

load ../support/common
load ../support/recorded

# edition NAME OPTION FIRST SECOND: builds, steps through it, and writes NAME.fdata.
edition() {
	gcc -O2 "$2" -c first.c
	gcc -O2 "$2" -c -DSECOND_FILE second.c
	gcc -Wl,-q "$3" "$4" -o "$1"
	trace_branches 20000 "./$1"
	"$TOOLS/make-recording" "$1.data" < <(echo "build-id $PWD/$1 $(build_id "$1")"; cat script)
	kprof convert "$1" -p "$1.data" -o "$1.fdata" >/dev/null
}

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	"$FIXTURE/link-kernel" "$VMLINUX"
	cp "$FIXTURE/editions.c" first.c
	cp "$FIXTURE/editions.c" second.c
	edition old -UNEW first.o second.o
	edition new -DNEW second.o first.o
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{old,new}{,.fdata,.fdata.meta} .
}

retarget() {
	kprof retarget new --profile "$1" -o out --json >json
}

# became NAME: its new name and outcome.
became() {
	jq -r --arg name "$1" '.functions[] | select(.name == $name) | "\(.new_name) \(.outcome)"' json
}

# as_recorded FUNCTION: it has the lines of a fresh profile. The counts of two traces differ a
# little, because a branch that ends one sample also starts the next.
as_recorded() {
	same '' "$(awk -v name="$1" '$2 == name { n[$3 " " $5 " " $6] += FILENAME == "out" ? $8 : -$8 }
		END { for (line in n) if (n[line] > 4 || n[line] < -4) print line, n[line] }' new.fdata out)"
	grep -q "^1 $1 " out
}

@test "an unchanged function is remapped exactly, whatever became of its number or suffix" {
	retarget old.fdata
	same 'namesake/2 exact,namesake/1 exact' "$(became namesake/1),$(became namesake/2)"
	same 'cloned.llvm.123/1 exact' "$(became cloned.isra.0/1)"
	for name in namesake/1 namesake/2 cloned.llvm.123/1 second; do
		as_recorded $name
	done
	same "$(build_id new)" "$(jq -r .build_id out.meta)"
}

@test "a changed function gets the counts that a fresh recording has, inserted code included" {
	need llvm-bolt-22
	retarget old.fdata
	same 'changed/1 blocks' "$(became changed/1)"
	as_recorded changed/1
	same "$(grep '"changed/1"' new.fdata.meta)" "$(grep '"changed/1"' out.meta)"
	bolt_accepts 22 new out
}

@test "the rest is dropped, and the summary names the hottest losses" {
	retarget old.fdata
	same 'null not-found,rewritten/1 code-differs' "$(became gone/1),$(became rewritten/1)"
	run -1 grep -E 'gone|^1 rewritten' out
	same "$(awk '$1 { n += $8 } END { print n }' old.fdata)" "$(jq .weight json)"
	jq -e '.kept == ([.functions[].kept] | add) and .kept == ([.outcomes[].kept] | add) and .kept < .weight' json
	run -0 kprof retarget new --profile old.fdata -o out
	[[ $output == *'hottest losses:'*'rewritten/1 (code-differs)'*'gone/1 (not-found)'* ]]
	says "$(printf '%.1f%% of the weight kept' "$(jq .kept_percent json)")"
}

# assemble NAME FILE CODE: a program whose local function f, from that source file, has that code.
assemble() {
	printf '.file "%s"\n.globl g\n.type g, @function\ng: ret\n.size g, 1\n' "$2" >"$1.s"
	printf '.type f, @function\nf: %s\n.size f, . - f\n' "$3" >>"$1.s"
	gcc -nostdlib -static -Wl,-q,-e,g "$1.s" -o "$1"
}

@test "an edge out of a block that now returns does not count as kept" {
	tail='2: imul %esi, %eax; shl $3, %eax; ret'
	assemble old a.c "test %edi, %edi; je 2f; call g; cmp \$5, %eax; jb 2f; xor %eax, %eax; ret; $tail"
	assemble new a.c "test %edi, %edi; je 2f; call g; ret; $tail"
	printf '%s 0 100\n' '1 f/1 2 1 f/1 4' '1 f/1 4 1 g 0' '1 f/1 c 1 f/1 11' >plain
	kprof retarget old --profile plain -o described
	retarget described
	same '200 200' "$(jq .kept json) $(awk '{ n += $8 } END { print n }' out)"
}

@test "a namesake in another file is the same function only if it has the same code" {
	assemble old a.c 'mov (%rdi), %eax; inc %eax; ret'
	printf '%s\n' 'no_lbr cycles:' '1 f/1 0 500' '1 g 0 1' >plain
	kprof retarget old --profile plain -o described
	assemble new b.c 'mov (%rdi), %eax; inc %eax; ret'
	retarget described
	same 'f/1 exact' "$(became f/1)"
	assemble new b.c 'mov (%rdi), %eax; dec %eax; ret'
	retarget described
	same 'null not-found' "$(became f/1)"
}

@test "a profile remapped to its own build is the same, and line order and line ends change nothing" {
	kprof retarget old --profile old.fdata -o same
	cmp same old.fdata
	cmp same.meta old.fdata.meta
	retarget old.fdata
	{ printf '\xef\xbb\xbf' && tac old.fdata; } | sed 's/$/\r/' >saved
	jq . old.fdata.meta | sed 's/$/\r/' >saved.meta
	kprof retarget new --profile saved -o again
	cmp out again
	cmp out.meta again.meta
}

@test "merging keeps the blocks, also beside a meta file that has none, in either order" {
	cp old.fdata plain
	jq 'del(.functions[].blocks, .functions[].file)' old.fdata.meta >plain.meta
	kprof merge -o ab old.fdata plain
	kprof merge -o ba plain old.fdata
	cmp ab.meta ba.meta
	same "$(jq .functions old.fdata.meta)" "$(jq .functions ab.meta)"
}

@test "without a meta file, functions whose lines still fit are kept" {
	rm old.fdata.meta
	run -0 retarget old.fdata
	says 'has no meta file'
	same 'cloned.llvm.123/1 offsets,changed/1 code-differs' "$(became cloned.isra.0/1),$(became changed/1)"
	as_recorded cloned.llvm.123/1
	# Its calls are lost with it, but not the count of the callee's entries.
	grep -qx '0 \[unknown\] 0 1 cloned.llvm.123/1 0 0 2.' out
}

@test "a profile that kprof 0.1.0 wrote opens whole, and is remapped by its hashes or offsets" {
	printf '%s\n' "${LOOP_LINES[@]}" | expand place | sort >expected
	"$FIXTURE/link-kernel" later 2 -Ttext-segment=0xffffffff811ff000
	run -0 kprof retarget later --profile "$FIXTURE/released.fdata" -o out
	says 'describes no blocks'
	says '2  100.0%  100.0%  exact'
	diff expected <(sort out)
	# test %edi, %edi becomes test %esi, %esi.
	poke later $((0x1000 + 0x1c8)) f6
	kprof retarget later --profile "$FIXTURE/released.fdata" -o out --json >json
	same 'looper offsets' "$(became looper)"
	diff expected <(sort out)
}

@test "only a compiler's suffix is cut off a name: main.f1 is not main.f2" {
	program_with() {
		local name
		for name in "${@:2}"; do
			printf '%s\n' ".globl $name" ".type $name, @function" "$name: test %edi, %edi" 'jne 1f' \
				"add \$${name//[!0-9]/}, %eax" '1: ret' ".size $name, . - $name"
		done | cc -nostdlib -static -Wl,-e,0 -x assembler - -o "$1"
	}
	program_with old main.f1 main.g1.isra.0
	program_with new main.f2 main.g1.isra.00
	nm old | awk '/ main/ { print "S", $1, 5 }' >text
	kprof convert old --pa -p text -o old.fdata
	retarget old.fdata
	same '1 main.g1.isra.00 0 5' "$(tail -n +2 out)"
}

@test "plain samples follow their blocks" {
	kprof convert old -p "$BATS_FILE_TMPDIR/old.data" --no-lbr -o samples
	retarget samples
	same "$(head -n 1 samples)" "$(head -n 1 out)"
	same "$(jq .kept json)" "$(awk 'NR > 1 { n += $4 } END { print n }' out)"
	same 'changed/1 blocks' "$(became changed/1)"
}

@test "what cannot be remapped is refused, and nothing is written" {
	echo kept >out
	run -1 kprof retarget new --profile old.fdata -o out --min-fit 99
	says 'or lower --min-fit'
	run -1 kprof retarget "$VMLINUX" --profile old.fdata -o out
	says 'only 0.0% of the profile'
	: >empty
	run -1 kprof retarget new --profile empty -o out
	says 'the profile is empty'
	for output in old.fdata old.fdata.meta new; do
		run -2 kprof retarget new --profile old.fdata -o $output
		says 'would replace the input'
	done
	for damage in '' '5:12345678+9' 'ffffffff ffffffff' '1+1+1+1' 'x'; do
		cp old.fdata bad
		jq --arg text "$damage" '.functions[].blocks = $text' old.fdata.meta >bad.meta
		run -2 kprof retarget new --profile bad -o out
		says 'bad.meta: the blocks of changed/1 are damaged'
	done
	same kept "$(cat out)"
}
