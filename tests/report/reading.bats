#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# The report page as a reader uses it: with a mouse, with keys and by its address. The steps of each
# test are in reader.py.

load ../support/common
load ../support/reports
load ../support/browser

# "wide" is the hottest function. But in its second cache line, "narrow" is hotter.
write_program() {
	local n
	function_of() {
		printf '%s\n' ".globl $1" ".type $1, @function" "$1: .rept $2" 'inc %eax' .endr ret ".size $1, . - $1"
	}
	{
		echo '.p2align 12'
		function_of wide 45
		function_of narrow 8
		echo '.p2align 6'
		for n in {1..30}; do function_of "many$n" 4; done
		function_of only_second 4
	} | sed 's/^wide: .*/wide: inc %eax; jz 1f; .rept 30; inc %eax; .endr; 1: .rept 13/' >program.s
	cc -nostdlib -static -Wl,-e,wide,--build-id program.s -o program
	printf '%s\n' no_lbr '1 wide 0 1000' '1 wide 42 5' '1 narrow 0 50' >first.fdata
	for n in {1..30}; do echo "1 many$n 0 $n"; done >>first.fdata
}

# read_page SCENARIO [OPTION...]
read_page() {
	write_program
	kprof report program --profile first.fdata --html page.html "${@:2}"
	drive "$1"
}

drive() {
	need chromium python3
	with_browser python3 "$ROOT/tests/report/reader.py" "$1" chromium 2>browser.log ||
		{ grep -v '^\[' browser.log && false; }
}

@test "Back and a copied address restore the function, search, sort and scroll; a link opens at an instruction" {
	read_page state
}

@test "a click on the heat map opens the function that is hottest in that cell" {
	read_page heat
}

@test "a filtered page says so, and by what" {
	read_page filtered --function 'many2*'
}

@test "with plain samples, code is not sampled, and the page does not say that it never ran" {
	read_page not_sampled
}

@test "the count beside each outcome is the length of the list that it opens" {
	need llvm-bolt-22
	"$ROOT/tests/fixtures/kernel/build" vmlinux
	kprof optimize vmlinux --profile vmlinux.fdata -o optimized --json >outcomes.json
	kprof report vmlinux --profile vmlinux.fdata --html page.html --outcomes outcomes.json
	drive outcomes
}

@test "the second input's functions are listed and open their code" {
	printf '%s\n' no_lbr '1 wide 0 10' '1 only_second 0 500' >second.fdata
	read_page second_input --profile second.fdata
}

@test "the page fits a narrow window" {
	read_page narrow
}

@test "the keyboard reaches all that the mouse can click" {
	read_page keyboard
}

@test "the search takes globs and addresses" {
	read_page searching
}
