#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# kprof's own packages, each built by a normal user from a clone of the last commit.

load ../support/common
load ../support/demo
load ../support/kernel

# Root's tests run as nobody, in a directory which that user can reach.
setup() {
	need git
	work=$(mktemp -d /var/tmp/kprof-test.XXXXXX)
	cd "$work" || return
	git clone -q "file://$ROOT" checkout
	fixture vmlinux
	[ "$(id -u)" -ne 0 ] || chown -R nobody .
}

teardown() {
	rm -rf "${work:-}"
}

as_user() {
	local become=()
	[ "$(id -u)" -ne 0 ] || become=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
	"${become[@]}" env -i PATH=/usr/bin:/bin HOME="$work" "$@"
}

# package KIND: leaves the names of the files in "built".
package() {
	as_user make -s -C checkout "$1" >built 2>log || { tail -n 30 log && false; }
}

# works PREFIX: with the checkout gone, what is installed there optimises a kernel.
works() {
	diff -r -x generate "$1/share/kprof/patches" checkout/patches
	rm -rf checkout
	ls "$1"/share/{man/man1/kprof-optimize.1*,bash-completion/completions/kprof}
	[ -x "$1/share/kprof/kbuild/kernel-bolt" ]
	as_user "$1/bin/kprof" optimize vmlinux --profile vmlinux.fdata -o optimized
	as_user "$1/bin/kprof" verify vmlinux optimized
}

# records PREFIX: the plugin and the guest's programs came along.
records() {
	need qemu-system-x86_64
	need_demo baseline.bzImage linked.vmlinux
	install -m 644 "$DEMO"/{baseline.bzImage,linked.vmlinux} .
	as_user "$1/bin/kprof" record --vm baseline.bzImage -o perf.data
	as_user "$1/bin/kprof" convert linked.vmlinux -p perf.data -o kernel.fdata
	as_user "$1/bin/kprof" optimize linked.vmlinux --profile kernel.fdata -o optimized
}

@test "make install from a clone" {
	as_user make -s -C checkout -j"$(nproc)" install O="$work/checkout/out" PREFIX="$work/prefix"
	works prefix
	records prefix
}

@test "the Debian package" {
	need dpkg-buildpackage dh
	package deb
	dpkg-deb -x "$(cat built)" root
	dpkg-deb -f "$(cat built)" Depends | grep libcapstone
	# With it and BOLT installed, the dependencies of a patched kernel are met.
	mkdir database
	{ dpkg-deb -f "$(cat built)" && echo 'Status: install ok installed' && echo; } >database/status
	printf '%s\n' 'Package: bolt-19' 'Version: 1' 'Architecture: amd64' 'Status: install ok installed' \
		>>database/status
	dpkg-checkbuilddeps --admindir=database -I -d 'kprof:native, bolt-19:native' checkout/packaging/debian/control
	works root/usr
	records root/usr
}

@test "the RPM package" {
	need rpmbuild bsdtar
	package rpm
	mkdir root
	bsdtar -x -C root -f "$(grep '/kprof-[0-9]' built)"
	works root/usr
}

@test "the pacman package" {
	need makepkg bsdtar
	package pacman
	mkdir root
	bsdtar -x -C root -f "$(grep '/kprof-[0-9]' built)"
	works root/usr
}
