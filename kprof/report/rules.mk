# SPDX-License-Identifier: GPL-2.0-or-later
# The compiler does not list the files that the assembler includes.

$(O)/obj/kprof/report/page.o: $(wildcard kprof/report/page/*)
$(O)/obj/kprof/report/page.o: ALL_CFLAGS += -fno-lto
