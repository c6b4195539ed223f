# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154
# What the .bats files here share. Each function works on the files `before` and `after`.

export BUILD
TOOLS=$BUILD/tests/tools

shuffle() {
	"$TOOLS/shuffle_code" before after "$@"
}

ask_libdw() {
	"$TOOLS/moved_instructions" before after >pairs && "$TOOLS/compare_debug" before after <pairs
}

# answered QUESTION...: the last `run ask_libdw` had answers to compare for each.
answered() {
	local question
	for question; do
		grep -q "^$question [1-9]" <<<"$output" || same "answers about $question" none
	done
}

every_stack_is_kept() {
	run -0 "$ROOT/tests/debug/compare-lines" before after
	[[ $output =~ ^([0-9]+)\ moved ]]
	says "${BASH_REMATCH[1]} their line and inline stack"
}

# With its DWARF compressed, `before` gives the same `after`, compressed in the same way.
stays_compressed() {
	local method
	shuffle 1
	objcopy --decompress-debug-sections after expected
	mv before plain
	for method in zlib zstd; do
		objcopy --compress-debug-sections=$method plain before
		shuffle 1
		readelf -tW after | grep -A4 ' .debug_info' | grep -qi $method
		objcopy --decompress-debug-sections after
		cmp <(llvm-dwarfdump --all - <expected) <(llvm-dwarfdump --all - <after)
	done
}
