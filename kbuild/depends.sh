#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# depends.sh deb|rpm: prints the line that adds kprof and BOLT to the build dependencies in a recipe
# that scripts/package/ writes. Makefile.kprof says when a local build does without them.
set -eu

if ! grep -qs '^CONFIG_KPROF_BOLT=y' include/config/auto.conf; then
	# An empty line would end the paragraph of debian/control.
	echo '# CONFIG_KPROF_BOLT is not set'
elif [ "$1" = deb ]; then
	suffix=':native <!pkg.kprof.unpackaged>'
	echo " , kprof$suffix, bolt-19$suffix | bolt-20$suffix | bolt-21$suffix | bolt-22$suffix"
else
	printf '%s\n' '%if "%{getenv:KPROF_UNPACKAGED}" == ""' 'BuildRequires: kprof, llvm-bolt >= 19' %endif
fi
