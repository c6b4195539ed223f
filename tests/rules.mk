# SPDX-License-Identifier: GPL-2.0-or-later
# The test and lint targets.

# tests/DIR/NAME_test.c is a cmocka program; tests/tools/NAME.c is a program that the tests run.
UNIT_TESTS := $(patsubst %.c,$(O)/%,$(wildcard tests/*/*_test.c))
TEST_TOOLS := $(patsubst %.c,$(O)/%,$(wildcard tests/tools/*.c))
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: test test-quick test-programs lint format

$(UNIT_TESTS): TEST_LIBS = $(shell $(PKG_CONFIG) --libs cmocka)
$(O)/tests/tools/make-recording: $(O)/obj/tests/tools/recording/maker.o
$(UNIT_TESTS) $(TEST_TOOLS): $(O)/%: $(O)/obj/%.o $(O)/libkprof.a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(O)/libkprof.a $(LIBS) $(TEST_LIBS) -o $@

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS)

# TESTS= picks some: `make test TESTS='tests/base/base_test.c tests/kaslr/slide.bats'`.
test: | $(AFTER_DEPS)
	$(Q)$(MAKE) --no-print-directory O=$(O)/sanitized CFLAGS='-O1 -g -Werror $(SANITIZE)' \
		test-programs
	$(Q)tests/run $(if $(EXPECTED_SKIPS),--expected-skips $(EXPECTED_SKIPS)) $(O)/sanitized $(TESTS)

# The tests that need no kernel, no emulator and no browser, and that take seconds each.
QUICK_TESTS := $(wildcard tests/*/*_test.c) $(addprefix tests/,cli/project.bats check/check.bats \
	convert/convert.bats kaslr/slide.bats object/note.bats object/released.bats \
	optimize/optimize.bats profile/merge.bats report/report.bats retarget/retarget.bats \
	rewrite/module.bats rewrite/order.bats safety/safety.bats verify/verify.bats)

test-quick: test-programs
	$(Q)tests/run $(O) $(QUICK_TESTS)

C_FILES = $(shell find arch kbuild kprof kaslr orc sections lib tests -name '*.[ch]' 2>/dev/null | sort)
SCRIPTS = $(shell grep -rlE '^\#!.*(sh|bats)$$|^\# shellcheck shell=' .ci kbuild scripts tests \
	kprof patches packaging docs 2>/dev/null | sort)
# Code that runs in a kernel needs that kernel's headers, which clang-tidy does not have.
IN_KERNEL := kbuild/% tests/fixtures/trouble/% tests/fixtures/busy/% tests/kernels/provoke/% \
	tests/bench/native/workload.c
# The analyzer's default depth takes several times as long, which CI cannot spare.
TIDY_DEPTH := -Xclang -analyzer-config -Xclang max-nodes=25000
TIDY_STAMPS = $(patsubst %.c,$(O)/tidy/%.ok,$(filter-out $(IN_KERNEL),$(filter %.c,$(C_FILES))))

$(O)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) | $(AFTER_DEPS)
	$(call say,TIDY,$<)
	$(Q)mkdir -p $(@D)
	$(Q)clang-tidy --quiet $< -- $(ALL_CPPFLAGS) -std=gnu11 $(TIDY_DEPTH) \
		>$@.log 2>&1 || { cat $@.log; exit 1; }
	$(Q)mv $@.log $@

lint: $(TIDY_STAMPS)
	$(Q)clang-format --dry-run -Werror $(C_FILES)
	$(Q)shellcheck -x $(SCRIPTS)

format:
	$(Q)clang-format -i $(C_FILES)
