#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Rules about the source tree and the manual.

load ../support/common

# layer PATH: a file may include its own folder, and layers with a lower number.
layer() {
	case $1 in
	lib/base/*) echo 0 ;;
	lib/*) echo 1 ;;
	orc/* | sections/*) echo 2 ;;
	kaslr/*) echo 3 ;;
	kprof/cli/*) echo 5 ;;
	kprof/*) echo 4 ;;
	*) echo 9 ;;
	esac
}

# upward_includes FOLDER: prints the includes in its sources that break the order.
upward_includes() {
	local file header
	while IFS=: read -r file header; do
		header=${header#*\"} header=${header%\"*}
		[ "$(layer "$header")" -le "$(layer "$file")" ] || echo "$file includes $header"
	done < <(cd "$1" && grep -rs '^#include "' --include='*.[ch]' kprof kaslr orc sections lib)
}

commands() {
	kprof --help | awk '/^  [a-z]/ { print $1 }'
}

@test "includes point down the layers only" {
	same '' "$(upward_includes "$ROOT")"
	mkdir -p lib/elf
	echo '#include "sections/table.h"' >lib/elf/a.c
	same 'lib/elf/a.c includes sections/table.h' "$(upward_includes .)"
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
