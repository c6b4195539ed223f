# SPDX-License-Identifier: GPL-2.0-or-later
# For scripts/Makefile.modfinal: optimises the modules once they are all linked. After the option
# has been switched off, the step runs one more time, to restore them.

ifndef kprof-relinking
kprof-enabled := $(shell grep ^CONFIG_KPROF_MODULES=y include/config/auto.conf)

ifneq ($(kprof-enabled)$(wildcard .tmp_kprof/modules/option-was-on),)
__modfinal: kprof-modules

PHONY += kprof-modules
kprof-modules: $(modules:%.o=%.ko)
	+$(Q)$(if $(kprof-enabled),,KPROF_SKIP=1) $(CONFIG_SHELL) $(srctree)/scripts/kprof/step.sh \
		modules $(MAKE) -f $(srctree)/scripts/Makefile.modfinal kprof-relinking=1
endif
endif
