# SPDX-License-Identifier: GPL-2.0-or-later
# The programs that are embedded in kprof. They run in QEMU or in its guest, so the flags for
# kprof, such as a sanitiser's, do not apply to them.

GUEST_CC ?= $(CC)
VM_FLAGS = -I. -D_GNU_SOURCE -std=gnu11 -O2 -s $(WARNINGS) $(filter -Werror,$(CFLAGS))
VM_HEADERS := $(wildcard kprof/vm/*/*.h lib/base/*.h) kprof/vm/protocol.h kprof/vm/tracer.h \
	kprof/profile/exact.h kprof/profile/histogram.h lib/perfdata/maps.h lib/perfdata/write.h
VM_PARTS := $(addprefix $(O)/vm/,init workload plugin.so)

$(O)/vm/init: $(sort $(wildcard kprof/vm/guest/*.c)) $(addprefix lib/base/,error.c text.c util.c vec.c)
$(O)/vm/workload: $(sort $(wildcard kprof/vm/workload/*.c))
$(O)/vm/init $(O)/vm/workload: VM_LINK = $(GUEST_CC) -static -pthread
$(O)/vm/plugin.so: $(sort $(wildcard kprof/vm/plugin/*.c)) kprof/vm/tracer.c kprof/profile/histogram.c \
	lib/base/util.c lib/base/vec.c
$(O)/vm/plugin.so: VM_LINK = $(CC) -shared -fPIC -Wl,-Bsymbolic -fno-semantic-interposition

$(VM_PARTS): $(VM_HEADERS) kprof/vm/rules.mk | $(AFTER_DEPS)
	$(call say,CC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(VM_LINK) $(VM_FLAGS) $(filter %.c,$^) -o $@

$(O)/obj/kprof/vm/embedded.o: $(VM_PARTS)
$(O)/obj/kprof/vm/embedded.o: ALL_CFLAGS += -fno-lto -Wa,-I$(O)
