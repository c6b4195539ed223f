# SPDX-License-Identifier: GPL-2.0-or-later
# The fuzz targets. `make test` links them with mutate.c, and `make fuzz` with libFuzzer.

FUZZ_TARGETS := perfdata fdata meta blocks kallsyms preaggregated elf tables dwarf
FUZZ_SECONDS := 600
FUZZ_PROGRAMS := $(FUZZ_TARGETS:%=$(O)/tests/fuzz/%)

.PHONY: fuzz fuzz-programs

$(FUZZ_PROGRAMS): $(O)/%: $(O)/obj/%.o $(if $(FUZZ_ENGINE),,$(O)/obj/tests/fuzz/mutate.o) $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) $(FUZZ_ENGINE) $(LDFLAGS) $^ $(LIBS) -o $@

test-programs: $(FUZZ_PROGRAMS)
fuzz-programs: all $(FUZZ_PROGRAMS) $(O)/tests/tools/make-recording \
	$(O)/tests/tools/shuffle_code

fuzz: fuzz-differential | $(AFTER_DEPS)
	$(Q)$(MAKE) --no-print-directory O=$(O)/fuzz CC=clang FUZZ_ENGINE=-fsanitize=fuzzer \
		CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link' fuzz-programs
	$(Q)tests/fuzz/run $(O)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)
