#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `kprof report --html`, in a real browser.

load ../support/common
load ../support/recorded
load ../support/kernel
load ../support/reports
load ../support/browser

# explore PAGE: runs page.js in it, and leaves what that saw in "json".
explore() {
	need chromium
	{
		cat "$1"
		echo "<script>$(cat "$ROOT/tests/report/page.js")</script>"
	} >explored.html
	browse explored.html >dom
	same '' "$(grep CONSOLE browser.log)"
	sed -n 's/.*<pre id="seen">\([^<]*\)<.*/\1/p' dom | base64 -d >json
	same '0 0 0' "$(values '.open, .foreign, .requests')"
}

optimize() {
	need llvm-bolt-22
	"$ROOT/tests/fixtures/kernel/build" vmlinux
	kprof optimize vmlinux --profile vmlinux.fdata -o optimized --json >outcomes.json
}

@test "the map names functions, the table sorts, searches and opens code, and hostile names stay text" {
	hostile_kernel
	mv hostile.data '<img src=x>.data'
	kprof report hostile -p '<img src=x>.data' --html page.html
	explore page.html
	same 'Profile of Linux 6.12.0-test – kprof 4' "$(values '.title, .scripts')"
	same "$HOSTILE_SHOWN helper" "$(values '.functions[]')"
	same "$HOSTILE_SHOWN helper helper $HOSTILE_SHOWN" "$(values '.byName[], .byNameReversed[]')"
	same 'helper 0' "$(values '.searched[], (.unmatched | length)')"
	jq -e --arg name "$HOSTILE_SHOWN" '[$name, "helper", "filler8"] - .pointed[0] == [] and .colours >= 3' json
	jq -e --arg name "$HOSTILE_SHOWN" '.code[$name][0] | index("67% 50% +0x12 jne +0x7")' json
}

@test "with the optimised kernel, the map and the code are there before and after" {
	optimize
	kprof report vmlinux --profile vmlinux.fdata --html page.html --optimized optimized --outcomes outcomes.json
	explore page.html
	same 2 "$(values '.pointed | length')"
	same "$(jq -r '.profile.outcomes | keys[]' outcomes.json | xargs)" "$(values '.outcomes | sort[]')"
	# A branch that was nearly always taken now nearly never is.
	jq -e '.code | map(select(length == 2)) | length > 10' json
	jq -e '.code | any(.[]; length == 2 and any(.[0][]; test("100% .* jne")) and any(.[1][]; test("(^| )0% .* je")))' json
	jq -e 'any(.cards[]; test("^−[0-9.]+%$"))' json
}

@test "outcomes are those of optimize, as far as each input tells them" {
	optimize
	outcomes() {
		kprof report vmlinux --profile vmlinux.fdata --json "$@" >json
		jq -cS '.outcomes.rows | map({(.id): [.functions, .weight]}) | add' json
	}
	same "$(jq -cS '.profile.outcomes | map_values([.functions, .weight])' outcomes.json)" "$(outcomes --outcomes outcomes.json)"
	same "$(jq -c '.profile.outcomes.optimized | [.functions, .weight]' outcomes.json)" \
		"$(outcomes --optimized optimized | jq -c .optimized)"
	outcomes --html page.html | jq -e '.eligible and (.optimized | not)'
	same true "$(values .outcomes.forecast)"

	run -1 kprof report vmlinux --profile vmlinux.fdata --optimized vmlinux
	says 'has no code map'
	record perf.data '' "$LOOP"
	run -1 kprof report "$VMLINUX" -p perf.data --optimized optimized --html other.html
	says 'was not made from'
	[ ! -e other.html ]
	run -2 kprof report vmlinux --profile vmlinux.fdata --outcomes vmlinux.fdata
	says 'kprof optimize --json'
}

@test "the outcomes of another kernel are refused, although its functions have the same names" {
	optimize
	LC_ALL=C sed 's/6\.12\.0-fixture/6.12.1-fixture/' vmlinux >other
	run -1 kprof report other --profile vmlinux.fdata --outcomes outcomes.json
	says 'outcomes.json: is of Linux 6.12.0-fixture'
	cp vmlinux other
	poke other plain 15 '\x0f\xaf\xc0'
	run -1 kprof report other --profile vmlinux.fdata --outcomes outcomes.json
	says 'in which plain differs'
}

@test "report and annotate take a profile with the optimised kernel, and with a later build" {
	optimize
	"$BUILD/tests/tools/add_meta" vmlinux vmlinux.fdata kernel.fdata
	"$ROOT/tests/fixtures/kernel/build" later -DLOCAL_BANNER
	for kernel in vmlinux optimized later; do
		kprof report $kernel --profile kernel.fdata --json | jq -c '[.functions[] | [.name, .count]] | sort' >$kernel.counts
		cmp vmlinux.counts $kernel.counts
		kprof annotate $kernel plain --profile kernel.fdata | grep -E '99.9%.* jne'
	done
}

@test "the page is the same each time, names no address to load, and --top limits its code" {
	record perf.data '' "$LOOP"
	kprof report "$VMLINUX" -p perf.data --html page.html -j 1
	kprof report "$VMLINUX" -p perf.data --html - -j 4 | cmp page.html
	same 0 "$(grep -ciE '(https?|file):|url\(|@import' page.html)"
	grep -q 'incl  *%eax' page.html
	kprof report "$VMLINUX" -p perf.data --html page.html --top 1
	run -1 grep -c 'incl  *%eax' page.html
}
