#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `kprof record` and `kprof boot`, as far as they can be tested without a kernel.

load common

# poke FILE OFFSET BYTES
poke() {
	printf '%b' "$3" | dd of="$1" bs=1 seek=$(($2)) conv=notrunc status=none
}

# A bzImage, linked at 16 MiB, that halts at its first instruction.
halting_kernel() {
	truncate -s 16384 bzImage
	poke bzImage 0x1f1 '\x04\0\0\x60\x03'
	poke bzImage 0x200 '\xeb\x6eHdrS\x0f\x02'
	poke bzImage 0x20e '\0\x01\0\x01'
	poke bzImage 0x22c '\xff\xff\xff\x7f'
	poke bzImage 0x236 '\x01\0\xff\x07'
	poke bzImage 0x258 '\0\0\0\x01'
	poke bzImage 0x270 '\xfa\xf4'
	poke bzImage 0x300 '6.12.0-halt (nobody)'
}

# scripted_qemu TEXT...: ./qemu plays a healthy guest whose _text is at the next TEXT in each run.
scripted_qemu() {
	printf '%s\n' "$@" >addresses
	cat >qemu <<-'END'
		#!/bin/bash
		[[ $* =~ -seed\ ([0-9]+).*file:([^\ ]+)\ -serial\ file:.*counts=([0-9]+) ]]
		echo "${BASH_REMATCH[1]}" >>seeds
		printf 'release 6.12.0\nkernel %s 0 -\ndone\n' \
			"$(sed -n "$(wc -l <seeds)p" addresses)" >"${BASH_REMATCH[2]}"
		printf '%024d' 0 >&"${BASH_REMATCH[3]}"
	END
	chmod +x qemu
}

@test "usage errors name the mistake" {
	halting_kernel
	run -2 kprof boot
	says 'missing BZIMAGE'
	run -2 kprof boot bzImage bzImage third
	says "unexpected argument 'third'"
	run -2 kprof boot bzImage --
	says 'missing WORKLOAD'
	run -2 kprof boot bzImage --add ls
	says '--add needs a WORKLOAD'
	run -2 kprof boot bzImage --timeout 0
	says "--timeout: '0' is not a number"
	run -2 kprof record --vm bzImage -o -
	says 'needs a file'
	run -2 kprof record --vm bzImage -o out --log out
	says 'the same file'
}

@test "an initramfs, a root image or modules that cannot serve are refused before the boot" {
	halting_kernel
	refused() {
		run -2 kprof boot bzImage --qemu false "${@:2}"
		says "$1"
	}
	: >empty
	refused '--initrd needs a WORKLOAD' --initrd empty
	refused '--root needs a WORKLOAD' --root empty
	refused '--add would add nothing' --root empty --add ls -- true
	refused 'empty: the initramfs is empty' --initrd empty -- true
	refused 'empty: not a disk image' --root empty -- true
	refused 'absent: cannot open' --root absent -- true
	refused 'would be overwritten' --root empty --log empty -- true
	refused 'no folder of modules for Linux 6.12.0-halt' --module vxlan
	refused 'depmod -b' --modules .
	refused "no step is called 'workload'" --skip ftrace,workload
	refused '--vmlinux goes with one BZIMAGE' --vmlinux vmlinux bzImage
}

@test "a file that is no x86-64 bzImage is refused" {
	run -2 kprof boot "$KPROF"
	says 'an ELF file, not a bzImage'
	: >empty
	run -2 kprof record --vm empty
	says 'empty: not a bzImage'
	halting_kernel
	head -c 9000 bzImage >short
	run -2 kprof boot short
	says 'short: cut short at 9000 of 16384 bytes'
	poke bzImage 0x236 '\0'
	run -2 kprof boot bzImage
	says 'not an x86-64 kernel'
}

@test "an output never replaces an input" {
	halting_kernel
	cp bzImage copy
	run -2 kprof record --vm bzImage -o ./bzImage
	says 'would be overwritten'
	run -2 kprof boot copy bzImage --log bzImage
	says 'would be overwritten'
	cmp bzImage copy
}

@test "a workload that cannot run is refused before the boot" {
	halting_kernel
	refused() {
		run -2 kprof record --vm bzImage --qemu false "${@:2}"
		says "$1"
	}
	refused 'absent: no such program' -- absent
	refused 'absent: no such file, folder or program' --add absent -- true
	refused 'absent.ko: cannot open' --module absent.ko
	echo true >script
	refused 'not executable' -- ./script
	chmod +x script
	refused 'neither an ELF program nor a script' -- ./script
	printf '#!/absent/sh\n' >script
	refused 'script: line 1: /absent: cannot read' -- ./script

	echo 'int main(void) { return 0; }' >main.c
	gcc -shared -o libgone.so main.c
	gcc -o program main.c -Wl,--no-as-needed -L. -lgone
	refused 'libgone.so' -- ./program
}

@test "QEMU's own failures are status 2, with a remedy" {
	need qemu-system-x86_64
	halting_kernel
	run -2 kprof boot bzImage --qemu absent
	says 'install QEMU'
	run -2 kprof boot bzImage --cpu Z80
	says '-cpu help'
}

@test "a kernel that never speaks is a hang, and nothing is left behind" {
	need qemu-system-x86_64
	halting_kernel
	mkdir 'tmp, dir'
	TMPDIR="$PWD/tmp, dir" run -1 kprof record --vm bzImage --timeout 1
	says 'stopped after 1 seconds, without a word on the serial console'
	says CONFIG_SERIAL_8250_CONSOLE
	same $'./bzImage\n./tmp, dir' "$(find . -mindepth 1 | sort)"
}

@test "a slide of 0 is drawn again, with another seed" {
	halting_kernel
	scripted_qemu ffffffff81000000 ffffffff81000000 ffffffff81200000
	run -0 --separate-stderr kprof boot bzImage --qemu ./qemu --seed 7 --json
	same '0x200000 9' "$(jq -r '.boots[0] | "\(.slide) \(.seed)"' <<<"$output")"
	same '7 8 9' "$(xargs <seeds)"
}

@test "three slides of 0 mean that KASLR is off" {
	halting_kernel
	scripted_qemu ffffffff81000000 ffffffff81000000 ffffffff81000000 ffffffff81200000
	run -1 kprof boot bzImage --qemu ./qemu
	says 'KASLR is off: the kernel ran at its link address in 3 boots out of 3'
}

@test "a CPU that does not come up fails the test" {
	halting_kernel
	cat >qemu <<-'END'
		#!/bin/bash
		[[ $* =~ file:([^\ ]+)\ -serial\ file:[^\ ]+$ ]]
		printf 'release 6.12.0\nkernel ffffffff81200000 0 -\ncpus 1\ndone\n' >"${BASH_REMATCH[1]}"
	END
	chmod +x qemu
	run -1 kprof boot bzImage --qemu ./qemu --cpus 2
	says 'started only 1 of 2 CPUs'
}

@test "a kernel that hides its address does not pass" {
	halting_kernel
	scripted_qemu 0
	run -2 kprof boot bzImage --qemu ./qemu
	says CONFIG_KALLSYMS
}
