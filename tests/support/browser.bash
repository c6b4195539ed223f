# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Headless Chromium, for the tests and the benchmarks.

# browse FILE [OPTION...]: prints the page once its scripts have run. Their messages go to browser.log.
browse() {
	local options=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND'
		--user-data-dir="$PWD/browser" --enable-logging=stderr '--window-size=1360,1000')
	# As root it does not start otherwise.
	[ "$(id -u)" -ne 0 ] || options+=(--no-sandbox)
	chromium "${options[@]}" "${@:2}" --dump-dom "file://$(realpath "$1")" 2>browser.log
}
