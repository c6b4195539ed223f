# SPDX-License-Identifier: GPL-2.0-or-later
# The targets that profile, optimise and bisect a kernel tree, which needs no kprof patches.
# Installed, it is used as `make -f kernel-bolt.mk TARGET`. See docs/kernel-build.md.

KPROF ?= kprof
KPROF_PROFILE ?= kernel.fdata

KERNEL_BOLT := $(dir $(lastword $(MAKEFILE_LIST)))kernel-bolt
shell_quote = '$(subst ','\'',$(1))'
KERNEL_BOLT_SETTINGS := KERNEL PERF_DATA KPROF KPROF_PROFILE LLVM_BOLT KPROF_SKIP_FUNCS \
	KPROF_ONLY_FUNCS KPROF_MIN_FIT LLVM_PROFDATA TEST
# A value from the user is not expanded, so it may contain a dollar sign.
setting = $(1)=$(call shell_quote,$(if $(filter file,$(origin $(1))),$($(1)),$(value $(1))))

# Every other variable on the command line, such as LLVM=1, goes to the kernel's make.
NOT_FOR_KERNEL := $(KERNEL_BOLT_SETTINGS) O CFLAGS CPPFLAGS LDFLAGS EXTRA_CFLAGS
KERNEL_VARIABLES = $(foreach name,$(filter-out $(NOT_FOR_KERNEL),$(.VARIABLES)), \
	$(if $(filter command,$(origin $(name))),$(call shell_quote,$(name)=$(value $(name)))))

# A leading plus sign shares our job slots with the kernel's make. It would also run the line under
# `make -n`, so it is left out there.
WITH_JOBS := $(if $(findstring n,$(firstword -$(MAKEFLAGS))),,+)

KERNEL_BOLT_ENVIRONMENT = $(foreach name,$(KERNEL_BOLT_SETTINGS),$(call setting,$(name)))

.PHONY: kernel-autofdo-profile kernel-autofdo kernel-bolt-profile kernel-bolt kernel-bolt-bisect

kernel-autofdo-profile kernel-autofdo kernel-bolt-profile kernel-bolt:
	$(WITH_JOBS)$(if $(filter 1,$(V)),,@)$(KERNEL_BOLT_ENVIRONMENT) $(KERNEL_BOLT) $@ $(KERNEL_VARIABLES)

# Make would expand the command to export it.
unexport TEST

kernel-bolt-bisect:
	$(WITH_JOBS)$(if $(filter 1,$(V)),,@)$(KERNEL_BOLT_ENVIRONMENT) $(KERNEL_BOLT)-bisect $(KERNEL_VARIABLES)

kernel-bolt: | $(filter kernel-bolt-profile,$(MAKECMDGOALS))
