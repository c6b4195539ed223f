# SPDX-License-Identifier: GPL-2.0-or-later
# For scripts/Makefile.vmlinux: $(kprof-link) goes in front of link-vmlinux.sh's command line.

ifdef CONFIG_KPROF_BOLT
kprof-step := $(CONFIG_SHELL) $(srctree)/scripts/kprof/step.sh

# A digest of kprof's inputs is part of the link's command, which if_changed compares with the last
# one. So a changed profile links again even if its date is older than vmlinux.
kprof-inputs := $(shell $(kprof-step) digest)
kprof-link = $(kprof-step) link $@ inputs-$(kprof-inputs)
endif
