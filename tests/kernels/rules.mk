# SPDX-License-Identifier: GPL-2.0-or-later
# The matrix of real kernels. KERNELS= and MODES= choose among them: see docs/testing.md.

.PHONY: test-kernels kernel-tools

KERNEL_TOOLS := $(addprefix $(O)/tests/kernels/tools/,locations sites snapshot)

$(O)/tests/kernels/tools/sites: $(addprefix $(O)/obj/tests/kernels/tools/,compare.o guest.o)
$(KERNEL_TOOLS): $(O)/%: $(O)/obj/%.o $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(O)/libkprof.a $(LIBS) -o $@

kernel-tools: all $(KERNEL_TOOLS) $(O)/tests/tools/moved_instructions

test-kernels: kernel-tools
	$(Q)tests/kernels/run $(O) '$(KERNELS)' '$(MODES)'
