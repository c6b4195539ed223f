# SPDX-License-Identifier: GPL-2.0-or-later
# The benchmarks. VMLINUX=, PERF_DATA=, BZIMAGE= and MODULES= choose the input, and CASES= some of
# the cases.

.PHONY: bench accuracy

$(O)/tests/bench/floor: $(O)/obj/tests/bench/floor.o $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@

bench: all $(O)/tests/bench/floor $(O)/tests/tools/make-recording $(O)/tests/tools/walk-code
	$(Q)tests/bench/run $(O) $(CASES)

accuracy: all $(O)/tests/tools/make-recording
	$(Q)tests/bench/accuracy $(O)
