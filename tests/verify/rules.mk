# SPDX-License-Identifier: GPL-2.0-or-later
# The tests of verify itself: an optimiser that lacks a safety rule, and mutants.

VERIFY_IMAGES := 20
VERIFY_SEED := 1
WITHOUT_RULE := $(O)/tests/verify/without_rule

.PHONY: fuzz-verify

$(WITHOUT_RULE): $(O)/%: $(O)/obj/%.o $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@ \
		$$(sed -n 's/^WRAP([^,]*, \([a-z_]*\),.*/-Wl,--wrap=\1/p' $*.c)

test-programs: $(WITHOUT_RULE)

fuzz-verify: test-programs
	$(Q)tests/verify/fuzz $(O) $(O)/fuzz/verify $(VERIFY_SEED) $(VERIFY_IMAGES)
