# SPDX-License-Identifier: GPL-2.0-or-later
# `make kernel-bolt-profile` and `make kernel-bolt`, for a kernel tree that has no kprof patches.
# Installed, it is used as `make -f kernel-bolt.mk TARGET`. See docs/kernel-build.md.

KPROF ?= kprof
KPROF_PROFILE ?= kernel.fdata

KERNEL_BOLT := $(dir $(lastword $(MAKEFILE_LIST)))kernel-bolt
shell_quote = '$(subst ','\'',$(1))'
KERNEL_BOLT_PATHS := KERNEL PERF_DATA KPROF KPROF_PROFILE LLVM_BOLT
# A path from the user is not expanded, so it may contain a dollar sign.
path_setting = $(1)=$(call shell_quote,$(if $(filter file,$(origin $(1))),$($(1)),$(value $(1))))

# Every other variable on the command line, such as LLVM=1, goes to the kernel's make.
NOT_FOR_KERNEL := $(KERNEL_BOLT_PATHS) O CFLAGS CPPFLAGS LDFLAGS EXTRA_CFLAGS
KERNEL_VARIABLES = $(foreach name,$(filter-out $(NOT_FOR_KERNEL),$(.VARIABLES)), \
	$(if $(filter command,$(origin $(name))),$(call shell_quote,$(name)=$(value $(name)))))

# A leading plus sign shares our job slots with the kernel's make. It would also run the line under
# `make -n`, so it is left out there.
WITH_JOBS := $(if $(findstring n,$(firstword -$(MAKEFLAGS))),,+)

.PHONY: kernel-bolt-profile kernel-bolt

kernel-bolt-profile kernel-bolt:
	$(WITH_JOBS)$(if $(filter 1,$(V)),,@)$(foreach name,$(KERNEL_BOLT_PATHS),$(call path_setting,$(name))) \
		$(KERNEL_BOLT) $@ $(KERNEL_VARIABLES)

kernel-bolt: | $(filter kernel-bolt-profile,$(MAKECMDGOALS))
