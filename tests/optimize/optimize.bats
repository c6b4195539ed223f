#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016

load ../support/common
load ../support/kernel

setup_file() {
	need llvm-bolt-22
	cd "$BATS_FILE_TMPDIR" || return
	fixture vmlinux
	kprof optimize vmlinux --profile vmlinux.fdata -o optimized --json >summary.json
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp "$BATS_FILE_TMPDIR"/{vmlinux,vmlinux.fdata,optimized,summary.json} .
}

# optimize_variant [-DVARIANT...]
optimize_variant() {
	fixture variant "$@"
	kprof optimize variant --profile variant.fdata -o variant.out --json >variant.json
}

# with_meta: gives vmlinux.fdata the code hashes of vmlinux, as kernel.fdata.
with_meta() {
	"$BUILD/tests/tools/add_meta" vmlinux vmlinux.fdata kernel.fdata
}

@test "the rewritten code, slid and patched as at boot, computes what the original does" {
	for name in plain addresses per_cpu keys key_grows thunks constants traps calls helper/1 tails \
		loops untraced has_alternative has_feature_test has_paravirt has_exception has_kcfi \
		takes_own_address has_cold restores_flags; do
		same "$name optimized" "$name $(outcome "$name")"
	done
	behaves_the_same vmlinux optimized
}

@test "an ORC format from the future costs a warning, and its states are carried over unread" {
	run -0 optimize_variant -DORC_FORMAT=99 -DORC_HEADER
	run -0 kprof check variant.out
	says orc.format
	jq -e '.profile.outcomes.optimized.functions > 10' variant.json
	kprof verify variant variant.out
	behaves_the_same variant variant.out
}

@test "a function with more blocks than BOLT orders quickly is still optimised" {
	cat >huge.S <<-'EOF'
		#include "macros.inc"
		FUNCTION huge
		.rept 3000
		test %edi, %edi
		jne 1f
		inc %eax
		1:
		.endr
		RETURN
		END huge
	EOF
	gcc -c -I"$ROOT/tests/fixtures/kernel" huge.S
	EXTRA_OBJECT=huge.o fixture variant
	fake_bolt no-bolt 'exit 1'
	kprof optimize variant --profile variant.fdata -o variant.out --only huge --llvm-bolt ./no-bolt --json >variant.json
	same 1 "$(jq .profile.outcomes.optimized.functions variant.json)"
	kprof verify variant variant.out
}

@test "the hot path falls through" {
	same jne "$(code vmlinux plain | grep -ow -m1 -E 'jne|je')"
	same je "$(code optimized plain | grep -ow -m1 -E 'jne|je')"
}

@test "BOLT 19 gives a kernel that behaves the same too" {
	need llvm-bolt-19
	kprof optimize vmlinux --profile vmlinux.fdata -o out --llvm-bolt llvm-bolt-19 --json >19.json
	same 21 "$(jq .profile.outcomes.optimized.functions 19.json)"
	behaves_the_same vmlinux out
}

@test "what cannot be proven stays byte for byte, and the summary says why" {
	while read -r name reason; do
		same "$name $reason" "$name $(outcome "$name")"
		same "$(code vmlinux "${name%/1}")" "$(code optimized "${name%/1}")"
	done <<-EOF
		odd_alternative alternatives
		old_exception exceptions
		in_unknown_table referenced
		takes_label referenced
		jumped_into referenced
		has_switch referenced
		no_capacity too-large
		copy_by_hand/1 assembly
		entry_code protected
	EOF
	run -0 kprof optimize vmlinux --profile vmlinux.fdata -o out
	says 'has an exception entry that cannot move (hottest: old_exception)'
	echo '1 has_cold.cold/1 a 1 has_cold 23 0 1' >>vmlinux.fdata
	kprof optimize vmlinux --profile vmlinux.fdata -o out --json >summary.json
	same cold-part "$(outcome has_cold.cold/1)"
}

@test "with FineIBT, a function with an unchecked indirect call is left" {
	optimize_variant -DFINEIBT
	same 'kcfi optimized' "$(outcome thunks variant.json) $(outcome has_kcfi variant.json)"
}

@test "an order that is too large gives way where it loses least" {
	fixture variant -DCRAMPED
	while read -r first second expected; do
		printf '1 cramped %s 0 %s\n' 'd 1 cramped 15' "$first" '19 1 cramped 21' "$second" >two.fdata
		kprof optimize variant --profile two.fdata -o out
		same "$expected" "$(code out cramped | grep -ow -E 'jne|je' | xargs)"
		behaves_the_same variant out
	done <<-EOF
		900 100 je jne
		100 900 jne je
	EOF
}

@test "a function that does not decode is left, and stops nothing" {
	optimize_variant -DUNDECODABLE
	same undecodable "$(outcome undecodable variant.json)"
	same optimized "$(outcome plain variant.json)"
}

@test "none of BOLT's other changes reaches the kernel" {
	same 2 "$(code optimized thunks | grep -c 'cs call')"
	code optimized thunks | grep -A1 'jmp.*__x86_indirect_thunk_rax' | grep -q int3
	code optimized traps | tail -n1 | grep -q ud2
	code optimized addresses | grep -q '03 81 00 00 00 00'
	code optimized per_cpu | grep -q '48 81 ef 00 00 00 00'
	run -1 grep -c bolt_info optimized
}

@test "a static key's site grows when its target moves away" {
	same 66 "$(code vmlinux key_grows | awk '/xchg|nopl/ { print $2 }')"
	same 0f "$(code optimized key_grows | awk '/xchg|nopl/ { print $2 }')"
}

@test "a kernel with five-byte static keys only gets no short ones" {
	optimize_variant -DLONG_KEYS
	same optimized "$(outcome keys variant.json)"
	same 3 "$(code variant.out keys | grep -c '0f 1f 44 00 00')"
	behaves_the_same variant variant.out
}

@test "every relocation is still there, and the tables' own still agree with their contents" {
	same "$(readelf -rW vmlinux | grep -c R_X86)" "$(readelf -rW optimized | grep -c R_X86)"
	listed=$(kprof check optimized --dump return-sites | cut -c1-16)
	relocated=$(readelf -rW optimized | sed -n '/rela.return_sites/,/^$/p' |
		while read -r _ _ type base _ _ addend; do
			[ "$type" != R_X86_64_PC32 ] || printf '%x\n' $((0x$base + 0x$addend))
		done)
	[ -n "$listed" ]
	same "$listed" "$relocated"
}

@test "moved instructions keep their unwind state" {
	state() {
		local addr
		addr=$(code "$1" thunks | grep -m1 "$2" | cut -c1-16)
		kprof check "$1" --dump orc | awk -v addr="x$addr" '"x" $1 <= addr { sp = $4 } END { print sp }'
	}
	same sp:sp+8 "$(state optimized 'jmp.*thunk_rax')"
	same sp:sp+16 "$(state optimized 'call.*thunk_rax')"
	kprof check optimized --strict
}

@test "a function that needs more ORC entries than there is space for is left" {
	optimize_variant -DORC_HUNGRY
	same orc-full "$(outcome orc_hungry variant.json)"
	same optimized "$(outcome thunks variant.json)"
}

@test "layouts that stop llvm-bolt by hand do not matter" {
	for variant in -DBUG_SIZE=16 -DBUG_SIZE=8 -DNO_GPL_EXPORTS; do
		optimize_variant "$variant" -DLOCAL_BANNER -DALT_SIZE=13 -DORC_FORMAT=71
		run ! by_hand variant by-hand.out
		same optimized "$(outcome traps variant.json)"
		behaves_the_same variant variant.out
	done
}

@test "reserved space, well placed or not, is left alone" {
	for variant in -DRESERVED_EARLY -DRESERVED_LAST; do
		optimize_variant "$variant"
		behaves_the_same variant variant.out
	done
}

@test "the output has a new build-id, and the same bytes from any directory" {
	id() { readelf -n "$1" | awk '/Build ID/ { print $3 }'; }
	[ "$(id optimized)" != "$(id vmlinux)" ]
	same "$(id optimized)" "$(jq -r .build_id summary.json)"
	mkdir 'other, directory'
	cp vmlinux 'other, directory/k'
	TMPDIR="$PWD/other, directory" kprof optimize 'other, directory/k' --profile vmlinux.fdata -o 'other, directory/k'
	cmp optimized 'other, directory/k'
	same k "$(ls 'other, directory')"
}

@test "objcopy keeps the rewritten code and the code map" {
	objcopy -R .comment -S optimized stripped
	readelf -SW stripped | grep -q .kprof.map
	same "$(readelf -x .text optimized | grep 0x)" "$(readelf -x .text stripped | grep 0x)"
}

@test "a profile fits a relinked kernel, whose addresses and build-id differ" {
	with_meta
	fixture relinked -DRELINKED
	run -0 --separate-stderr kprof optimize relinked --profile kernel.fdata -o out --json
	same '100 true 21' "$(jq -r '.profile | "\(.fit_percent | floor) \(.has_hashes) \(.outcomes.optimized.functions)"' <<<"$output")"
	behaves_the_same relinked out
}

@test "a function whose code has changed is left, and too much of that is refused" {
	with_meta
	fixture edited -DEDITED
	kprof optimize edited --profile kernel.fdata -o out --json >edited.json
	same code-differs "$(outcome plain edited.json)"
	run -1 kprof optimize edited --profile kernel.fdata -o refused --min-fit 100
	says 'matches the code of edited, and 100% is required'
	[ ! -e refused ]
}

@test "a profile of another build is retargeted, and what is lost counts against the fit" {
	sed 's/ helper\/1 / helper.isra.0\/3 /g; s/ loops / gone /g' vmlinux.fdata >renamed.fdata
	"$BUILD/tests/tools/add_meta" vmlinux renamed.fdata kernel.fdata
	kprof optimize vmlinux --profile kernel.fdata -o out --min-fit 50 --json >out.json
	same 'optimized not-found' "$(outcome helper/1 out.json) $(outcome gone out.json)"
	run -1 kprof check vmlinux --profile kernel.fdata --min-fit 100
	says 'and 100% is required'
}

@test "a profile of some other program, an empty one and a stale one are refused" {
	echo '1 main 4 1 main 10 0 50' >other.fdata
	run -1 kprof optimize vmlinux --profile other.fdata -o out
	says 'only 0.0% of the profile'
	: >empty.fdata
	run -1 kprof optimize vmlinux --profile empty.fdata -o out
	says 'the profile is empty'
	printf '%s\n' '0 [unknown] 0 1 plain 0 0 50' '1 plain 9 1 plain 12 0 50' >stale.fdata
	run -1 kprof optimize vmlinux --profile stale.fdata -o out
	says 'only 0.0% of the profile'
	[ ! -e out ]
}

@test "a profile that changes nothing is refused with the main reason" {
	grep old_exception vmlinux.fdata >useless.fdata
	run -1 kprof optimize vmlinux --profile useless.fdata -o out
	says 'has an exception entry'
}

@test "a profile saved on Windows, or naming a local by its file, gives the same kernel" {
	{
		printf '\xef\xbb\xbf'
		sed 's|helper/1|helper/main.c/1|2; s/$/\r/' vmlinux.fdata
	} >windows.fdata
	kprof optimize vmlinux --profile windows.fdata -o out
	cmp optimized out
}

@test "plain samples are a profile too" {
	printf '%s\n' 'no_lbr cycles' '1 plain 0 500' '1 plain 18 500' >samples.fdata
	kprof optimize vmlinux --profile samples.fdata -o out --json >samples.json
	same optimized "$(outcome plain samples.json)"
}

@test "a vmlinux stripped of its relocations as the kernel's build does it is refused" {
	objcopy --remove-section='.rela.*' --remove-section='.rela__*' vmlinux
	readelf -SW vmlinux | grep -q relaruntime
	echo old >out
	run -1 kprof optimize vmlinux --profile vmlinux.fdata -o out
	says 'no relocations'
	says 'cmd_strip_relocs='
	same old "$(cat out)"
}

@test "a kernel that is already optimised, or whose tables are damaged, is refused" {
	run -1 kprof optimize optimized --profile vmlinux.fdata -o out
	says 'already optimised'
	poke vmlinux __return_sites 0 '\x01'
	run -1 kprof optimize vmlinux --profile vmlinux.fdata -o out
	says 'kprof check'
	[ ! -e out ]
}

@test "a function that BOLT got wrong stays as it was" {
	# The model's first function is plain, and this gives its first block another number.
	fake_bolt bolt 'llvm-bolt-22 "$@" && printf "\002" | dd of="$3" bs=1 seek=4097 conv=notrunc'
	kprof optimize vmlinux --profile vmlinux.fdata -o out --llvm-bolt ./bolt --json >spoilt.json
	same unmapped "$(outcome plain spoilt.json)"
	same "$(code vmlinux plain)" "$(code out plain)"
	behaves_the_same vmlinux out
}

@test "nothing is written when the result does not verify" {
	run -1 "$BUILD/tests/tools/spoil_rewrite" vmlinux vmlinux.fdata out plain
	says 'does not verify'
	[ ! -e out ]
}

@test "the output goes through check as well" {
	run -1 "$BUILD/tests/tools/spoil_rewrite" vmlinux vmlinux.fdata out __return_sites
	says 'return-sites.range'
	[ ! -e out ]
}

@test "a failing or crashing llvm-bolt is reported, with its log kept on request" {
	fake_bolt bolt 'echo "BOLT-ERROR: out of ideas"; exit 1'
	run -2 kprof optimize vmlinux --profile vmlinux.fdata -o out --llvm-bolt ./bolt --bolt-log log
	says 'failed with status 1: ERROR: out of ideas'
	same 'BOLT-ERROR: out of ideas' "$(cat log)"
	fake_bolt bolt 'kill -SEGV $$'
	run -2 kprof optimize vmlinux --profile vmlinux.fdata -o out --llvm-bolt ./bolt
	says 'signal 11'
	[ ! -e out ]
}

@test "flags reach llvm-bolt, replace kprof's own, and are named when it refuses them" {
	kprof optimize vmlinux --profile vmlinux.fdata -o out --bolt-log log \
		--bolt-flag=-reorder-blocks=branch-predictor --bolt-flag --dyno-stats
	grep -q 'taken branches' log
	behaves_the_same vmlinux out
	run -2 kprof optimize vmlinux --profile vmlinux.fdata -o out --bolt-flag=--no-such-flag
	says "Unknown command line argument '--no-such-flag'"
}

@test "llvm-bolt is found under its versioned name, past a plain one that is too old" {
	mkdir bin
	run -2 env PATH="$PWD/bin" "$KPROF" optimize vmlinux --profile vmlinux.fdata -o out
	says 'apt install bolt-19'
	VERSION=16.0.6 fake_bolt bin/llvm-bolt 'exit 1'
	run -2 env PATH="$PWD/bin" "$KPROF" optimize vmlinux --profile vmlinux.fdata -o out
	says 'BOLT 16.0.6 is too old'
	ln -s "$(command -v llvm-bolt-22)" bin/
	run -0 env PATH="$PWD/bin" "$KPROF" optimize vmlinux --profile vmlinux.fdata -o out
	says 'bin/llvm-bolt-22'
}

@test "the kernel can go to standard output, and llvm-bolt's log be added to another" {
	echo earlier >log
	kprof optimize vmlinux --profile vmlinux.fdata -o - --bolt-log /dev/stderr >out 2>>log
	cmp out optimized
	same earlier "$(head -n 1 log)"
	grep BOLT-INFO log
	grep '^kprof: wrote -' log
}

@test "a profile that was cut short is refused" {
	with_meta
	sed -i '$d' kernel.fdata
	run -2 kprof optimize vmlinux --profile kernel.fdata -o out
	says 'does not match its meta file'
	[ ! -e out ]
	run -2 kprof check vmlinux --profile kernel.fdata
	says 'does not match its meta file'
}

@test "an output never replaces the profile, and usage errors name what is missing" {
	run -2 kprof optimize vmlinux --profile vmlinux.fdata -o vmlinux.fdata
	says 'would replace the input'
	run -2 kprof optimize vmlinux --profile vmlinux.fdata -o out --bolt-log vmlinux
	says 'would replace the input'
	run -2 kprof optimize vmlinux -o out
	says 'missing --profile'
	run -2 kprof optimize vmlinux --profile vmlinux.fdata -o no/directory
	says 'no/directory: cannot write'
}

@test "a killed run leaves the old output, and no temporary files" {
	mkdir tmp
	echo old >out
	fake_bolt bolt 'ls "$TMPDIR"/*/ >staged; kill -KILL $PPID'
	run -137 env TMPDIR="$PWD/tmp" "$KPROF" optimize vmlinux --profile vmlinux.fdata -o out --llvm-bolt ./bolt
	grep -qx proxy staged
	same old "$(cat out)"
	timeout 60 sh -c 'until rmdir tmp 2>/dev/null; do sleep 0.1; done'
}

@test "a hypervisor's signature and an interrupt shadow stay whole, and so does a long NOP" {
	fixture quirks -DQUIRKS
	# Nothing runs the signature's false branch.
	awk '$2 != "asks_xen" || $3 == "b"' quirks.fdata >real.fdata
	kprof optimize quirks --profile real.fdata -o out --json >quirks.json
	same irregular "$(outcome asks_xen quirks.json)"
	same irregular "$(outcome halts quirks.json)"
	same irregular "$(outcome lets_interrupt_in quirks.json)"
	same optimized "$(outcome long_padding quirks.json)"
}

@test "plain samples of an event that only some instructions cause are refused" {
	for event in branches branch-misses BR_INST_RETIRED.NEAR_TAKEN ex_ret_brn_tkn event=0xc4,umask=0 r20c4 \
		cache-misses page-faults; do
		printf 'no_lbr %s\n1 plain 0 100\n' $event >samples
		run -1 kprof optimize vmlinux --profile samples -o out
		says "samples of $event do not show how often each block runs"
		run -1 kprof check vmlinux --profile samples
	done
	for event in cycles cpu-clock instructions inst_retired.any r003c ''; do
		printf 'no_lbr %s\n1 plain 0 100\n' "$event" >samples
		kprof check vmlinux --profile samples
	done
}

@test "paravirt entries follow their code in the forms of Linux 5.10, 5.15 and RHEL 9" {
	for sizes in '12 16' '10 16' '6 6'; do
		ordered old "-DPARAVIRT_SIZE=${sizes% *}"
		kprof optimize old --profile old.fdata -o in-place
		for kernel in old old.ordered in-place; do
			same "ok 1 ${sizes#* }" "$(kprof check $kernel --strict --json |
				jq -r '.tables[] | select(.name == "paravirt") | "\(.status) \(.entries) \(.entry_size)"')"
			run -0 kprof check $kernel --dump paravirt
			says "has_paravirt+$(printf %#x "$(offset_of $kernel has_paravirt 'call +\*')")"
			says 'operation=3 length=6'
		done
		[ "$(code old has_paravirt | cut -f3)" != "$(code in-place has_paravirt | cut -f3)" ]
	done
}
