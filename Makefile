# SPDX-License-Identifier: GPL-2.0-or-later
# `make help` lists the targets.

VERSION := 0.1.0
O ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PACKAGES := libarchive libelf libdw capstone jansson libmd libzstd zlib

Q := $(if $(filter 1,$(V)),,@)
say = $(if $(Q),@printf '  %-7s %s\n' '$(1)' '$(2)')

# Expanded on use, so that `make deps all` sees the packages that it has just installed.
ALL_CPPFLAGS = -I. -D_GNU_SOURCE -DKPROF_VERSION='"$(VERSION)"' \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))) $(CPPFLAGS)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(CFLAGS) $(EXTRA_CFLAGS)
# Debian's Zydis has no pkg-config file.
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lZydis

CLI_SOURCES := $(sort $(wildcard kprof/cli/*.c))
CORE_SOURCES := $(filter-out $(CLI_SOURCES), \
	$(sort $(wildcard lib/*/*.c arch/*/*.c orc/*.c sections/*.c kaslr/*.c kprof/*/*.c)))
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(O)/obj/%.o)
CORE_OBJECTS := $(CORE_SOURCES:%.c=$(O)/obj/%.o)

.PHONY: all clean demo deps help patches
.DELETE_ON_ERROR:
.SECONDARY:

all: $(O)/kprof

# With `deps` among the goals, nothing is compiled before it has finished, even under -j.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

$(O)/obj/%.o: %.c Makefile | $(AFTER_DEPS)
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(O)/libkprof.a: $(CORE_OBJECTS)
	$(call say,AR,$@)
	$(Q)rm -f $@
	$(Q)$(AR) qcs $@ $^

$(O)/kprof: $(CLI_OBJECTS) $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

deps:
	$(Q)scripts/deps

demo: $(O)/kprof
	$(Q)scripts/demo $(O)/kprof

ifeq ($(origin KPROF),undefined)
KPROF := $(O)/kprof
kernel-autofdo-profile kernel-autofdo kernel-bolt-profile kernel-bolt kernel-bolt-bisect: $(KPROF)
endif

patches:
	$(Q)patches/generate

# O may come from the environment, where it can name a kernel's build directory.
clean:
	$(if $(wildcard $(O)/Makefile),$(error $(O): has a Makefile, so it is not kprof's build directory))
	rm -rf $(addprefix $(O)/,fuzz kprof libkprof.a man obj packages sanitized tests tidy vm)
	[ ! -d $(O) ] || rmdir --ignore-fail-on-non-empty $(O)

help:
	@echo 'make                  build $(O)/kprof'
	@echo 'make install          install it, with DESTDIR= and PREFIX=; also: make uninstall'
	@echo 'make deb              build a package in $(O)/packages; also: rpm, pacman, dist'
	@echo 'make deps             install the missing Debian packages'
	@echo 'make demo             build, optimise, boot and compare a small kernel'
	@echo 'make kernel-bolt-profile KERNEL=DIR [PERF_DATA=FILE]'
	@echo '                      write kernel.fdata, the profile of the kernel built in DIR'
	@echo 'make kernel-bolt KERNEL=DIR'
	@echo '                      optimise that kernel with it, and finish its bzImage'
	@echo 'make kernel-autofdo KERNEL=DIR LLVM=1'
	@echo '                      record, rebuild with AutoFDO, record again and optimise'
	@echo 'make kernel-bolt-bisect KERNEL=DIR TEST=COMMAND'
	@echo '                      find the function whose rewrite makes the command fail'
	@echo 'make man              write the man pages to $(O)/man'
	@echo 'make patches          bring patches/ up to date with Kconfig.prof and kbuild/'
	@echo 'make test             run the tests under ASan and UBSan'
	@echo 'make test-quick       run those that need no kernel and take under two minutes together'
	@echo 'make test-kernels     build, optimise and test real kernels: slow, and cached'
	@echo 'make test-packages    build the packages, and test the patches on KERNEL_TREE=DIR'
	@echo 'make bench            time kprof beside perf2bolt, merge-fdata and llvm-bolt'
	@echo 'make bench-native     time optimised kernels on this processor, as User Mode Linux'
	@echo 'make bench-samples KERNEL=DIR'
	@echo '                      count what a kernel gains from plain samples, by their number'
	@echo 'make bench-servers KERNEL=DIR'
	@echo '                      count what real servers gain from the default profile and from their own'
	@echo 'make bench-autofdo KERNEL=DIR LLVM=1'
	@echo '                      count what AutoFDO and kprof gain, alone and together'
	@echo 'make accuracy         test a profile with llvm-bolt and against perf2bolt'
	@echo 'make fuzz             run fuzz-differential, then libFuzzer on each parser for ten minutes'
	@echo 'make fuzz-differential'
	@echo '                      run 100,000 generated functions before and after optimising them'
	@echo 'make fuzz-verify      run verify on mutants, and on an optimiser that lacks a safety rule'
	@echo 'make lint             clang-format, clang-tidy and shellcheck'
	@echo 'make format           reformat the C sources'

include kbuild/kernel-bolt.mk
include kprof/vm/rules.mk
-include kprof/report/rules.mk
include packaging/rules.mk
include tests/rules.mk
include tests/fuzz/rules.mk
include tests/differential/rules.mk
include tests/verify/rules.mk
include tests/bench/rules.mk
include tests/modules/rules.mk
-include tests/kernels/rules.mk
include docs/man/rules.mk

-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)
