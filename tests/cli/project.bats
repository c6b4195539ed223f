#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# Rules about the source tree and the manual.

load ../support/common

# A file may include its own layer and those before it.
LAYERS=(lib/{base,elf,dwarf,perfdata,fdata} arch/x86 sections orc kaslr
	kprof/{object,verify,profile,convert,retarget,safety,check,layout,debug,rewrite,optimize}
	kprof/{report,record,vm,cli})

# layer_faults TREE: prints each source file that is in no layer, and each include that goes upward.
layer_faults() {
	(cd "$1" && find . -name '*.[ch]' -not -path './tests/*' -not -path './build/*' \
		-not -path './kbuild/*' -printf '%P\n' |
		xargs awk -v layers="${LAYERS[*]}" '
			function rank(path, i) {
				for (i = 1; i <= count; i++)
					if (index(path, layer[i] "/") == 1)
						return i
			}
			BEGIN { count = split(layers, layer, " ") }
			FNR == 1 && !rank(FILENAME) { print FILENAME " is in no layer"; nextfile }
			/^#include "/ {
				split($0, part, "\"")
				if (!rank(part[2]) || rank(part[2]) > rank(FILENAME) ||
				    (part[2] ~ /^kprof\/verify/ && FILENAME !~ /^kprof\/(verify|optimize|cli)\//))
					print FILENAME " includes " part[2]
			}' | sort)
}

commands() {
	kprof --help | awk '/^  [a-z]/ { print $1 }'
}

@test "every source directory is a layer, and includes only those before it" {
	same '' "$(layer_faults "$ROOT")"
	mkdir -p lib/elf kprof/{check,new,safety}
	echo '#include "sections/table.h"' >lib/elf/a.c
	echo '#include "kprof/optimize/optimize.h"' >kprof/check/a.c
	echo '#include "lib/base/vec.h"' >kprof/new/a.c
	echo '#include "kprof/verify/verify.h"' >kprof/safety/a.c
	diff - <(layer_faults .) <<-EOF
		kprof/check/a.c includes kprof/optimize/optimize.h
		kprof/new/a.c is in no layer
		kprof/safety/a.c includes kprof/verify/verify.h
		lib/elf/a.c includes sections/table.h
	EOF
}

@test "the architecture page lists the layers in their order" {
	same "${LAYERS[*]}" "$(sed -n '/^## Layers/,/^## /s/^| `\([a-z0-9/]*\)` |.*/\1/p' "$ROOT/docs/architecture.md" | xargs)"
}

@test "every command has help, refuses an unknown option, and is in the README" {
	[ "$(commands | wc -l)" -ge 7 ]
	for command in $(commands); do
		run -0 kprof "$command" --help
		says "usage: kprof $command"
		run -2 kprof "$command" --no-such-option
		says 'no-such-option'
		grep -q "kprof $command" "$ROOT/README.md"
	done
	run -2 kprof frobnicate
	says "unknown command 'frobnicate'"
}

@test "the manual lists every rule and every reason" {
	cd "$ROOT"
	ids=$(grep -rhoE '"(bolt|input|profile|orc|file|code|sweep|table|relocation|unwind)\.[a-z0-9-]+"' \
		kprof/check kprof/verify kprof/safety kprof/cli/check.c orc lib/elf | tr -d '"' | sort -u)
	faults=$(grep -rhoE 'entry_error\(checker, "[a-z]+"' sections orc | cut -d'"' -f2 | sort -u)
	reasons=$(grep -oE 'X\([A-Z_]+, "[a-z-]+"' kprof/safety/skip_reason.h | cut -d'"' -f2)
	[ "$(wc -w <<<"$ids $faults $reasons")" -gt 70 ]
	for id in $ids $faults $reasons; do
		grep -qF "\`$id\`" docs/{check,verify,optimize}.md || same "$id in the manual" absent
	done
}

@test "the README links every page of the manual, and no link is broken" {
	cd "$ROOT"
	for page in docs/*.md; do
		grep -qF "($page)" README.md || same "$page in the README" absent
	done
	while IFS=: read -r file link; do
		[ -e "$(dirname "$file")/${link#](}" ] || same "$file: $link" broken
	done < <(grep -oE '\]\([a-z./-]+\.md' README.md docs/*.md)
}
