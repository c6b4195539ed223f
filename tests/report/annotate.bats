#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later

load ../support/common
load ../support/recorded
load ../support/reports

@test "blocks, taken and mispredict rates are the same from a recording and from its profile" {
	record perf.data '' "times 10 ${LOOP/@done /@done 0x401000/@looper }"
	kprof convert "$VMLINUX" -p perf.data -o profile
	for input in '-p perf.data' '--profile profile'; do
		# shellcheck disable=SC2086
		kprof annotate "$VMLINUX" looper $input --json >json
		same '10 30 10 30 10' "$(values '.functions[0].instructions[] | select(.starts_block).block_count')"
		same 'je +0x10 20 10 0 jne +0x7 20 10 10' \
			"$(values '.functions[0].instructions[] | select(.not_taken) | .text, .taken, .not_taken, .mispredicts' | tr -s ' ')"
	done
	run -0 kprof annotate "$VMLINUX" -p perf.data --top 1
	grep -E '^ +66.7% +50.0% +\+0x12 +jne +\+0x7$' <<<"$output"
	grep -E '^ +10 +\+0xb +callq? +helper$' <<<"$output"
	same 1 "$(grep -c ' in vmlinux: ' <<<"$output")"
}

@test "plain samples are shown by instruction and by block" {
	record perf.data 'event cpu-clock fields=7' 'times 3 sample @head' 'times 2 sample @skip' 'sample @again'
	kprof annotate "$VMLINUX" -p perf.data --json >json
	same '3 5 2 5 1 1' "$(values '.functions[0].instructions[] | select(.samples > 0) | .samples, .block_count')"
}

@test "patched sites are marked, and indirect calls name their targets" {
	record perf.data '' 'times 3 sample @key @key/@key_on @key_back/@key_join' \
		'sample @key @pointer/@keyed @key_join/@indirect_done' \
		"times 3 sample @looper @retpoline/@__x86_indirect_thunk_rax @thunk_call/@thunk_inner @thunk_done/@looper" \
		'sample @padded @retpoline/@padded'
	run -0 kprof annotate "$VMLINUX" -p perf.data keyed indirect
	grep -E ' 75.0% +\+0x0 +nopl .* \[static key to \+0x9\]$' <<<"$output"
	says '[retpoline] -> looper 75%, padded 25%'
	says '[static call]'
	grep -E 'callq? +\*%rdx +-> keyed 100%' <<<"$output"
	kprof annotate "$VMLINUX" -p perf.data keyed altered looper garbled --json >json
	same 'static key to +0x9 return thunk ftrace alternative alternative alternative alternative alternative' \
		"$(values '.functions[].instructions[].marks[]')"
	same '.byte   0x06' "$(values '.functions[-1].instructions[-1].text')"
}

@test "lines and inlined frames are those of addr2line, for each compiler and DWARF version" {
	need clang addr2line
	mkdir tree
	cat >tree/nested.c <<-'EOF'
		volatile int state;
		static inline __attribute__((always_inline)) void inner(int n) { state += n; /* innermost */ }
		static inline __attribute__((always_inline)) void outer(int n)
		{
			for (int i = 0; i < n; i++)
				inner(i);
		}
		int main(int argc, char **argv)
		{
			outer(argc);
			return !argv;
		}
	EOF
	printf 'no_lbr\n1 main 0 1\n' >profile
	for compiler in 'gcc -gdwarf-4' 'gcc -gdwarf-5 -gz' 'clang -gdwarf-4' 'clang -gdwarf-5'; do
		(cd tree && $compiler -O1 nested.c -o ../program)
		kprof annotate program --profile profile --json >json
		# shellcheck disable=SC2046
		same "$(addr2line -s -f -i -e program $(values '.functions[0].instructions[].address') | sed 's/ (disc.*//; s/:?$/:0/' | xargs)" \
			"$(values '.functions[0].instructions[].frames | reverse[] | .function, "\(.file | sub(".*/"; "")):\(.line)"')"
	done
	run -0 kprof annotate program --profile profile
	says 'nested.c:10  outer(argc);'
	says '> inner '
	says 'inlined outer '
	says '/* innermost */'
	says 'state(%rip)'
	mv tree moved
	run -0 kprof annotate program --profile profile
	[[ $output != *innermost* ]]
	run -0 kprof annotate program --profile profile --source moved
	says '/* innermost */'
}

@test "colour only on a terminal, and not with NO_COLOR" {
	need script
	record perf.data '' "$LOOP"
	escapes() {
		TERM=xterm script -qec "$1 $KPROF annotate $VMLINUX -p perf.data ${2:-}" /dev/null | grep -c $'\e\\[' || true
	}
	[ "$(escapes '')" -gt 5 ]
	[ "$(escapes NO_COLOR=)" -gt 5 ]
	same '0 0 0 0' "$(escapes NO_COLOR=1) $(escapes TERM=dumb) $(escapes '' '| cat') $(escapes '' '--color never')"
	[ "$(escapes NO_COLOR=1 '--color always | cat')" -gt 5 ]
	run -2 kprof annotate "$VMLINUX" -p perf.data --color sometimes
}
