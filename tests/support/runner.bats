#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# tests/run itself.

load common

# run_tests OPTION...: runs sample*.bats, out of reach of this bats's variables and its own commands.
run_tests() {
	env -i PATH="${PATH//"$BATS_LIBEXEC:"/}" "$ROOT/tests/run" "$@" "$BUILD" "$PWD"/sample*.bats 3>&-
}

@test "with a list of expected skips, any other skip fails" {
	printf '@%s\n' 'test "passes" { true; }' 'test "skips" { skip "no moon tonight"; }' >sample.bats
	run -0 run_tests
	same '1 passed, 0 failed, 1 skipped' "${lines[-1]}"
	printf '# A comment.\n\nno sun * | true\nno moon * | echo | test -e tests/run' >list
	run -0 run_tests --expected-skips list
	same '1 passed, 0 failed, 1 skipped' "${lines[-1]}"
	for line in 'no sun * | true' 'no moon * | false' 'no moon tonight' ''; do
		echo "$line" >list
		run -1 run_tests --expected-skips list
		says 'not expected: no moon tonight'
		same '1 passed, 1 failed' "${lines[-1]}"
	done
	run -2 run_tests --expected-skips missing
}

@test "so does a skip with no reason, or of a whole file" {
	printf '@%s\n' 'test "skips" { skip; }' >sample.bats
	run -1 run_tests --expected-skips "$ROOT/.ci/expected-skips"
	same '0 passed, 1 failed' "${lines[-1]}"
	printf 'setup_file() { skip "perf is not installed"; }\n@%s\n' 'test "passes" { true; }' >sample.bats
	run -1 run_tests --expected-skips "$ROOT/.ci/expected-skips"
	[[ ${lines[-1]} == '0 passed, '[12]' failed' ]]
}

@test "files that use the demo's kernel run beside the others, and count as they do" {
	mkdir support tests
	touch support/demo.bash
	cd tests
	mkfifo meeting
	printf 'load ../support/demo\n@%s\n@%s\n' "test writes { timeout 60 tee '$PWD/meeting' <<<hello; }" \
		'test fails { false; }' >sample-demo.bats
	printf '@%s\n' "test reads { timeout 60 grep hello '$PWD/meeting'; }" >sample.bats
	run -1 run_tests
	says 'not ok 2 fails'
	same '2 passed, 1 failed' "${lines[-1]}"
}
