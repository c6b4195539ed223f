# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034
# For tests that make recordings of tests/fixtures/recorded/kernel.S.

FIXTURE=$ROOT/tests/fixtures/recorded
TOOLS=$BUILD/tests/tools
VMLINUX=$BATS_FILE_TMPDIR/vmlinux
PUBLIC=$ROOT/../shared/perfdata
SLIDE=0x1a00000

set -o pipefail

setup_file() {
	"$FIXTURE/link-kernel" "$VMLINUX"
}

build_id() {
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# expand address|place: replaces each @NAME or @NAME+N in the input by its address at $SLIDE, or by
# its place in a profile. NAME is a symbol of the kernel, or a label without its at_.
expand() {
	awk -v form="$1" -v slide=$((SLIDE)) '
		function low(hex,   i, n) {
			for (i = 9; i <= 16; i++)
				n = n * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
			return n - 2 ^ 31
		}
		FILENAME != "-" {
			name = $3
			label = sub(/^at_/, "", name)
			if (!(name in address))
				address[name] = low($1)
			if (!label && $2 ~ /[Tt]/)
				named[low($1)] = $2 == "t" ? name "/" ++locals[name] : name
			next
		}
		{
			while (match($0, /@[A-Za-z0-9_.]+(\+[0-9]+)?/)) {
				split(substr($0, RSTART + 1, RLENGTH - 1), part, "+")
				if (!(part[1] in address)) {
					print "no place named " part[1] >"/dev/stderr"
					exit 1
				}
				at = address[part[1]] + part[2]
				for (start = at; form == "place" && !(start in named); start--)
					;
				text = form == "place" ? sprintf("1 %s %x", named[start], at - start) : \
					sprintf("0xffffffff%04x%04x", 32768 + int((at + slide) / 65536), (at + slide) % 65536)
				$0 = substr($0, 1, RSTART - 1) text substr($0, RSTART + RLENGTH)
			}
			print
		}' "$VMLINUX.places" -
}

# make_recording OUTPUT LINE...: see tests/tools/make-recording.c for the lines.
make_recording() {
	printf '%s\n' "${@:2}" | expand address | "$TOOLS/make-recording" "$1"
}

# record OUTPUT SETTINGS LINE...: the same, with the kernel's build-id and address. SETTINGS are
# lines too, joined by semicolons.
record() {
	make_recording "$1" "${2//;/$'\n'}" "arch x86_64" "build-id [kernel.kallsyms] $(build_id "$VMLINUX")" \
		"kernel _text @_text" "${@:3}"
}

# Three times round the loop of looper, and what that gives.
LOOP='sample @done @skip/@tail @again/@head/1 @call/@helper @helper_done/@tail @again/@head @skip/@tail @done/0x401000'
LOOP_LINES=('@early @late 0 1' '@skip @call 0 1' '@skip @tail 0 2' '@call @helper 0 1' '@call @tail 0 1'
	'@again @head 1 2' '@again @done 0 1')

# profile_is FILE LINE...: the profile has these lines and no others.
profile_is() {
	diff <(printf '%s\n' "${@:2}" | expand place | sort) <(sort "$1")
}

# counts_are JSON KEY=COUNT...: convert's summary has these counts, and zero for the rest.
counts_are() {
	same "$(printf '%s\n' "${@:2}" | sort | xargs)" \
		"$(jq -r '.counts | to_entries[] | select(.value > 0) | "\(.key)=\(.value)"' "$1" | sort | xargs)"
	jq -e '.total == ([.counts[]] | add)' "$1" >/dev/null
}

# bolt_accepts VERSION BINARY PROFILE: llvm-bolt uses the profile and finds nothing stale.
bolt_accepts() {
	"llvm-bolt-$1" "$2" -data "$3" -o /dev/null --report-stale --eliminate-unreachable=0 \
		--simplify-conditional-tail-calls=0 >bolt.log 2>&1 || cat bolt.log
	grep -E 'BOLT-INFO: [1-9][0-9]* out of .* non-empty execution profile' bolt.log
	if grep -iE 'stale|invalid profile' bolt.log; then
		return 1
	fi
}

need_public() {
	[ -e "$PUBLIC/MANIFEST.tsv" ] || skip "the public recordings are not in $PUBLIC"
}

# poke FILE OFFSET HEX: overwrites bytes.
poke() {
	# shellcheck disable=SC2001
	printf '%b' "$(sed 's/../\\x&/g' <<<"$3")" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# write_kallsyms FILE: the kernel's /proc/kallsyms at $SLIDE, with a module that reuses a name.
write_kallsyms() {
	awk '$2 ~ /[Tt]/ && $3 !~ /^at_/ { print "@" $3, $2, $3 }' "$VMLINUX.places" | expand address | cut -c 3- >"$1"
	printf 'ffffffffc0100000 T looper\t[module]\n' >>"$1"
}
