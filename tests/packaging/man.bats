#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# The man pages, as man(1) shows them.

load ../support/common

PAGES=$BATS_FILE_TMPDIR/man

setup_file() {
	! command -v scdoc >/dev/null || "$ROOT/docs/man/generate" "$KPROF" "$PAGES"
}

setup() {
	need scdoc man
	cd "$BATS_TEST_TMPDIR" || return
}

commands() {
	kprof --help | awk '/^  [a-z]/ { print $1 }'
}

# shown PAGE: its text. The formatter's warnings go to the file "warnings".
shown() {
	LC_ALL=C MANWIDTH=200 man --no-hyphenation --warnings -l "$PAGES/$1.1" 2>>warnings
}

# squeezed < TEXT: without the spaces and quotes, which formatting changes.
squeezed() {
	tr -d " \n\t\`'"
}

@test "each command has a page that holds every line of its help, and kprof(1) lists it" {
	overview=$(shown kprof)
	for command in $(commands); do
		[[ $overview == *"kprof-$command(1)"* ]]
		page=$(shown "kprof-$command" | squeezed)
		while IFS= read -r line; do
			[[ $page == *"$line"* ]] || same "$command: $line" absent
		done < <(kprof "$command" --help | sed -E 's/^ *(usage|or): //' | tr -d " \t\`'")
		[[ $page == *EXAMPLES* ]] || same "docs/man/$command.scd" absent
	done
	same '' "$(cat warnings)"
	same $(($(commands | wc -l) + 1)) "$(find "$PAGES" -type f | wc -l)"
}

@test "the examples use only options that exist, and refer only to pages that exist" {
	local examples=0
	for name in kprof $(commands); do
		part=$ROOT/docs/man/$name.scd
		while read -r command words; do
			help=$(kprof "$command" --help)
			for word in ${words%% -- *}; do
				[[ $word != -?* ]] || grep -qE -- "[[ ]${word%%=*}\b" <<<"$help" ||
					same "$command $word" absent
			done
			examples=$((examples + 1))
		done < <(sed -nE '/^```/,/^```/ s/^(sudo )?kprof ([^|>]*).*/\2/p' "$part")
		while read -r page; do
			[ -e "$PAGES/$page.1" ] || [ -e "$ROOT/docs/$page" ] || same "$name: $page" absent
		done < <(grep -oE 'kprof-[a-z]+|[a-z-]+\.md' "$part")
	done
	[ $examples -gt "$(commands | wc -l)" ]
}
