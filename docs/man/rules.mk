# SPDX-License-Identifier: GPL-2.0-or-later
# The man pages: $(O)/man/kprof.1, and kprof-COMMAND.1 for each command that the program has.

SCDOC ?= scdoc

.PHONY: man

man: $(O)/man/kprof.1

$(O)/man/kprof.1: $(O)/kprof $(wildcard docs/man/*)
	$(call say,MAN,$(@D))
	$(Q)SCDOC='$(SCDOC)' docs/man/generate $(O)/kprof $(@D)
