# SPDX-License-Identifier: GPL-2.0-or-later
# The benchmarks. VMLINUX=, PERF_DATA=, BZIMAGE= and MODULES= choose the input, and CASES= some of
# the cases.

.PHONY: bench bench-autofdo bench-native bench-samples bench-servers accuracy

$(O)/tests/bench/floor: $(O)/obj/tests/bench/floor.o $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@

bench: all $(O)/tests/bench/floor $(O)/tests/tools/make-recording $(O)/tests/tools/walk-code
	$(Q)tests/bench/run $(O) $(CASES)

$(O)/tests/bench/branches.so: tests/bench/native/branches.c kprof/vm/tracer.c kprof/profile/histogram.c \
	lib/base/util.c lib/base/vec.c $(VM_HEADERS)
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -shared -fPIC -Wl,-Bsymbolic $(VM_FLAGS) $(filter %.c,$^) -o $@

bench-native: all $(O)/tests/bench/branches.so
	$(Q)tests/bench/native/run $(O) $(BESIDE)

bench-autofdo: all
	$(Q)tests/bench/autofdo $(O) '$(KERNEL)' $(if $(LLVM),'LLVM=$(LLVM)')

bench-samples: all
	$(Q)tests/bench/plain-samples $(O) '$(KERNEL)' $(SAMPLES)

bench-servers: all
	$(Q)tests/bench/servers/run $(O) '$(KERNEL)' $(PROGRAMS)

accuracy: all $(O)/tests/tools/make-recording
	$(Q)tests/bench/accuracy $(O)
