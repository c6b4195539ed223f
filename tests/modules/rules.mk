# SPDX-License-Identifier: GPL-2.0-or-later
# Slow tests on a distro's modules, which the caller provides: see docs/modules.md.

MODULE_TOOLS := $(addprefix $(O)/tests/modules/,count_branches load)

.PHONY: test-module-corpus test-module-boot

$(O)/tests/modules/count_branches: $(O)/obj/tests/modules/count_branches.o $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(O)/tests/modules/load: tests/modules/load.c
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(GUEST_CC) $(VM_FLAGS) $< -o $@

test-programs: $(MODULE_TOOLS)

test-module-corpus: all $(O)/tests/differential/profile
	$(if $(MODULES),,$(error give MODULES=, a directory of modules))
	$(Q)tests/modules/corpus $(O) '$(MODULES)' $(O)/module-corpus $(OPTIONS)

test-module-boot: all $(MODULE_TOOLS)
	$(if $(and $(BZIMAGE),$(MODULES)),,$(error give BZIMAGE= and MODULES=, its lib/modules/RELEASE))
	$(Q)tests/modules/run $(O) '$(BZIMAGE)' '$(MODULES)' $(O)/module-boot
