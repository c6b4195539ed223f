# SPDX-License-Identifier: GPL-2.0-or-later
# For scripts/Makefile.vmlinux: $(kprof-link) goes in front of link-vmlinux.sh's command line.

ifdef CONFIG_KPROF_BOLT
kprof-step := $(CONFIG_SHELL) $(srctree)/scripts/kprof/step.sh

# The inputs count by content, as part of the command: a profile with an older date links again.
kprof-inputs := $(shell $(kprof-step) digest)
kprof-link = $(kprof-step) link $@ inputs-$(kprof-inputs)
endif
