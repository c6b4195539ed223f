# SPDX-License-Identifier: GPL-2.0-or-later
# The source archive comes from `make dist`.

Name:           kprof
Version:        0.1.0
Release:        1%{?dist}
Summary:        Optimise the Linux kernel's code layout with BOLT
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64

BuildRequires:  gawk gcc make scdoc
# The programs that kprof carries for its QEMU guest are linked statically.
BuildRequires:  glibc-static
BuildRequires:  pkgconfig(capstone) pkgconfig(jansson) pkgconfig(libdw) pkgconfig(libelf)
BuildRequires:  pkgconfig(libmd) pkgconfig(libzstd) pkgconfig(zlib)
BuildRequires:  pkgconfig(libarchive) zydis-devel >= 4
Recommends:     llvm-bolt >= 19
Recommends:     e2fsprogs make qemu-system-x86-core
Suggests:       elfutils-debuginfod-client perf

%description
kprof turns a system-wide branch recording of a kernel into a profile, has
llvm-bolt reorder the hot code, and carries every relocation and table along.
It writes a kernel only after proving that it is the same program.

%prep
%setup -q

%build
%set_build_flags
%make_build V=1 all man

%install
%make_install V=1 PREFIX=%{_prefix} DOCDIR=%{_docdir}/%{name}

%files
%license LICENSE
%{_bindir}/kprof
%{_datadir}/kprof/
%{_datadir}/bash-completion/completions/kprof
%{_docdir}/%{name}/
%{_mandir}/man1/kprof*.1*

%changelog
* Fri Dec 25 2026 Kprof maintainers <maintainers@users.noreply.kprof.example> - 0.1.0-1
- Package kprof 0.1.0.
