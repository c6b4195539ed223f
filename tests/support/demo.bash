# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034
# For tests that use what `make demo` leaves in its cache.

DEMO=${XDG_CACHE_HOME:-$HOME/.cache}/kprof/demo

# need_demo FILE...: skip the test unless the cache has them all.
need_demo() {
	local file
	for file; do
		[ -e "$DEMO/$file" ] || skip "no $file in the cache: run \`make demo\` first"
	done
}
