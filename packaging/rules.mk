# SPDX-License-Identifier: GPL-2.0-or-later
# Installing kprof, and building its packages. See docs/installing.md.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/kprof
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
INSTALL ?= install

staged = $(call shell_quote,$(DESTDIR)$(1))
KBUILD_PROGRAMS := kbuild/kernel-bolt kbuild/kernel-bolt-bisect $(wildcard kbuild/*.sh)
KBUILD_RULES := $(filter-out $(KBUILD_PROGRAMS) ,$(wildcard kbuild/*))

.PHONY: install uninstall dist deb rpm pacman

# The QEMU plugin and the guest's programs are inside the program.
install: all man
	$(call say,INSTALL,$(subst ',,$(DESTDIR)$(PREFIX)))
	$(Q)$(INSTALL) -D -m 755 -t $(call staged,$(BINDIR)) $(O)/kprof
	$(Q)$(INSTALL) -D -m 644 -t $(call staged,$(MANDIR)/man1) $(O)/man/*.1
	$(Q)$(INSTALL) -D -m 644 packaging/completion.bash $(call staged,$(COMPLETIONDIR)/kprof)
	$(Q)$(INSTALL) -D -m 644 -t $(call staged,$(DOCDIR)) README.md CHANGELOG.md
	$(Q)$(INSTALL) -D -m 644 -t $(call staged,$(DOCDIR)/docs) docs/*.md docs/page.png
	$(Q)$(INSTALL) -D -m 644 -t $(call staged,$(DATADIR)/kprof) Kconfig.prof
	$(Q)$(INSTALL) -D -m 644 -t $(call staged,$(DATADIR)/kprof/kbuild) $(KBUILD_RULES)
	$(Q)$(INSTALL) -D -m 755 -t $(call staged,$(DATADIR)/kprof/kbuild) $(KBUILD_PROGRAMS)
	$(Q)tar -c --exclude=generate --mode=u+w,go=rX patches packaging/kernel | \
		tar -x --no-same-owner -p -C $(call staged,$(DATADIR)/kprof)
	$(Q)chmod 755 $(call staged,$(DATADIR)/kprof/packaging)

uninstall:
	$(Q)rm -f $(call staged,$(BINDIR)/kprof) $(call staged,$(COMPLETIONDIR)/kprof) \
		$(call staged,$(MANDIR)/man1/kprof.1) $(call staged,$(MANDIR)/man1/kprof-)*.1
	$(Q)rm -rf $(call staged,$(DATADIR)/kprof)
	$(Q)rm -f $(foreach page,README.md CHANGELOG.md docs/page.png $(wildcard docs/*.md), \
		$(call staged,$(DOCDIR)/$(page)))
	$(Q)rmdir $(call staged,$(DOCDIR)/docs) $(call staged,$(DOCDIR)) 2>/dev/null || true

dist deb rpm pacman:
	$(Q)packaging/build $@ $(VERSION) $(O)/packages

# The slow tests. Those of a kernel tree need KERNEL_TREE; see tests/packages/tree.bash.
.PHONY: test-packages
test-packages: all
	$(Q)tests/run $(O) $(or $(TESTS),tests/packages/*.bats)
