# SPDX-License-Identifier: GPL-2.0-or-later
# The differential test, which runs generated programs before and after `kprof optimize`.

DIFFERENTIAL_FUNCTIONS := 100000
DIFFERENTIAL_SEED := 1
DIFFERENTIAL_PROGRAMS := $(patsubst %.c,$(O)/%,$(wildcard tests/differential/*.c))

.PHONY: fuzz-differential fuzz-differential-modules fuzz-differential-objects

$(DIFFERENTIAL_PROGRAMS): $(O)/%: $(O)/obj/%.o $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

test-programs: $(DIFFERENTIAL_PROGRAMS)

fuzz-differential: all $(DIFFERENTIAL_PROGRAMS) $(O)/tests/tools/run_kernel
	$(Q)KPROF='$(KPROF)' tests/differential/run $(O) $(O)/fuzz/differential $(DIFFERENTIAL_SEED) \
		$(DIFFERENTIAL_FUNCTIONS)

fuzz-differential-modules: all $(DIFFERENTIAL_PROGRAMS) $(O)/tests/tools/run_kernel
	$(Q)for split in '' --split; do \
		FORM=module KPROF='$(KPROF)' tests/differential/run $(O) $(O)/fuzz/differential-modules \
			$(DIFFERENTIAL_SEED) $(DIFFERENTIAL_FUNCTIONS) $$split || exit; \
	done

fuzz-differential-objects: all $(DIFFERENTIAL_PROGRAMS) $(O)/tests/tools/run_kernel
	$(Q)FORM=object KPROF='$(KPROF)' tests/differential/run $(O) $(O)/fuzz/differential-objects \
		$(DIFFERENTIAL_SEED) $(DIFFERENTIAL_FUNCTIONS)
