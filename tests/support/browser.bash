# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Headless Chromium, for the tests and the benchmarks.

# with_browser COMMAND...: runs it with Chromium's options as further arguments.
with_browser() {
	local options=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND'
		--user-data-dir="$PWD/browser" --enable-logging=stderr '--window-size=1360,1000')
	# As root it does not start otherwise.
	[ "$(id -u)" -ne 0 ] || options+=(--no-sandbox)
	"$@" "${options[@]}"
}

# browse FILE [OPTION...]: prints the page once its scripts have run. Their messages go to browser.log.
browse() {
	with_browser chromium "${@:2}" --dump-dom "file://$(realpath "$1")" 2>browser.log
}
