#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck disable=SC2016
# `kprof record` and `kprof boot`, as far as they can be tested without a kernel.

load ../support/common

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

BANNER='[    0.000000] Linux version 6.12.0-halt (nobody)'
END_MARKER='<14>[    2.000000] kprof: end of the run'
WARNING='<4>[    1.000000] WARNING: CPU: 0 PID: 1 at fs/a.c:10 f+0x4/0x20'

# scripted_qemu TEXT...: ./qemu plays a healthy guest whose _text is at the next TEXT in each run.
# Its console is the file "console". It leaves its initramfs in "initramfs".
scripted_qemu() {
	printf '%s\n' "$@" >addresses
	printf '%s\r\n' "$BANNER" "$END_MARKER" >console
	cat >qemu <<-'END'
		#!/bin/bash
		[[ $* =~ -initrd\ ([^\ ]+) ]] && cat "${BASH_REMATCH[1]}" >initramfs
		[[ $* =~ -serial\ file:([^\ ]+) ]] && cat console >"${BASH_REMATCH[1]}"
		[[ $* =~ -seed\ ([0-9]+).*file:([^\ ]+)\ -serial\ file:.*counts=([0-9]+) ]]
		echo "${BASH_REMATCH[1]}" >>seeds
		printf 'release 6.12.0\nkernel %s 0 -\ndone\n' \
			"$(sed -n "$(wc -l <seeds)p" addresses)" >"${BASH_REMATCH[2]}"
		printf '%048d' 0 >&"${BASH_REMATCH[3]}"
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
	run -2 kprof record --vm bzImage -o - --json
	says 'cannot both go to standard output'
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
	refused 'would replace the input' --root empty --log empty -- true
	refused 'no module directory of Linux 6.12.0-halt' --module vxlan
	refused 'depmod -b' --modules .
	refused "no step is called 'workload'" --skip ftrace,workload
	refused '--vmlinux goes with one BZIMAGE' --vmlinux vmlinux bzImage
}

@test "a command line that the kernel would cut is refused, and the longest that fits is not" {
	halting_kernel
	scripted_qemu ffffffff81200000
	run -2 kprof boot bzImage --qemu ./qemu --append "$(printf '%02000d' 0)"
	[[ $output =~ 'takes a command line of 2047, and kprof needs '([0-9]+) ]]
	left=$((2047 - BASH_REMATCH[1]))
	run -2 kprof record --vm bzImage --qemu ./qemu --append "$(printf '%0*d' $((left + 1)) 0)"
	says '--append: '
	[ ! -e seeds ]
	run -0 kprof boot bzImage --qemu ./qemu --append "$(printf '%0*d' $left 0)"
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
	says 'would replace the input'
	run -2 kprof boot copy bzImage --log bzImage
	says 'would replace the input'
	cmp bzImage copy
}

@test "a workload that cannot run is refused before the boot" {
	halting_kernel
	refused() {
		run -2 kprof record --vm bzImage --qemu false "${@:2}"
		says "$1"
	}
	refused 'absent: no such program' -- absent
	refused 'absent: no such file, directory or program' --add absent -- true
	refused 'absent.ko: cannot open' --module absent.ko
	echo true >script
	refused 'not executable' -- ./script
	chmod +x script
	refused 'neither an ELF program nor a script' -- ./script
	printf '#!/absent/sh\n' >script
	refused 'script: line 1: /absent/sh: cannot run' -- ./script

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
	says 'stopped after 1 seconds, with no output on the serial console'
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

@test "CMPXCHG16B is off unless QEMU is a newer one, or the user or the kernel needs it" {
	halting_kernel
	scripted_qemu ffffffff81200000{,,,,}
	cat >wrapper <<-'END'
		#!/bin/bash
		[[ $* =~ -cpu\ ([^\ ]+) ]] && echo "${BASH_REMATCH[1]}" >>models
		! rm newer 2>/dev/null || { echo 'supports only a minimum version of 2' >&2 && exit 1; }
		exec ./qemu "$@"
	END
	chmod +x wrapper
	touch newer
	kprof boot bzImage --qemu ./wrapper
	kprof boot bzImage --qemu ./wrapper --cpu EPYC,cx16=on
	same 'max,cx16=off,rdrand=on max,rdrand=on EPYC,cx16=off,cx16=on,rdrand=on' "$(xargs <models)"

	# Call depth tracking would overwrite the result of the kernel's stand-in for it.
	rm models
	kprof boot bzImage --qemu ./wrapper --append 'quiet retbleed=stuff'
	kprof boot bzImage --qemu ./wrapper --append indirect_target_selection=stuff
	kprof boot bzImage --qemu ./wrapper --append retbleed=off
	same 'max,rdrand=on max,rdrand=on max,cx16=off,rdrand=on' "$(xargs <models)"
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
		[[ $* =~ -seed.*file:([^\ ]+)\ -serial\ file:.*counts=([0-9]+) ]]
		printf 'release 6.12.0\nkernel ffffffff81200000 0 -\ncpus 1\ndone\n' >"${BASH_REMATCH[1]}"
		printf '%048d' 0 >&"${BASH_REMATCH[2]}"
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

@test "a console that is empty, cut or silenced does not pass" {
	halting_kernel
	incomplete() {
		scripted_qemu ffffffff81200000
		rm -f seeds
		printf '%s\n' "${@:2}" >console
		run -1 --separate-stderr kprof boot bzImage --qemu ./qemu --json
		same console "$(jq -r '.boots[0].problems[].kind' <<<"$output")"
		says "$1"
	}
	incomplete 'the console is empty'
	incomplete "lacks the kernel's banner" "$END_MARKER"
	incomplete "lacks the kernel's banner" "<12>$BANNER" "$END_MARKER"
	incomplete 'silenced or cut' "$BANNER" "${END_MARKER% *}"
	incomplete 'dropped messages' "$BANNER" '** 57 printk messages dropped **' "$END_MARKER"
}

@test "closed standard descriptors neither hide the console nor get into the log" {
	halting_kernel
	for closed in '<&-' '>&-' '2>&-' '<&- >&- 2>&-'; do
		scripted_qemu ffffffff81200000
		rm -f seeds log
		printf '%s\n' "$BANNER" "$WARNING" "$END_MARKER" >console
		run -1 sh -c "exec \"\$@\" $closed" sh "$KPROF" boot bzImage --qemu ./qemu --log log
		cmp console log
	done
	run -2 sh -c 'exec "$0" --version >&-' "$KPROF"
	says 'cannot write to standard output'
}

@test "after a WARN, record still checks what the guest left" {
	halting_kernel
	scripted_qemu 0 ffffffff81200000
	printf '%s\n' "$BANNER" "$WARNING" "$END_MARKER" >console
	run -2 kprof record --vm bzImage --qemu ./qemu
	says fs/a.c:10
	says CONFIG_KALLSYMS
	sed -i '$d' qemu
	run -2 kprof record --vm bzImage --qemu ./qemu
	says 'the plugin counted nothing'
	[ ! -e perf.data ]
}

# copies WORKLOAD...: leaves in "copied" the guest's files from this directory.
copies() {
	need cpio
	halting_kernel
	scripted_qemu ffffffff81200000
	rm -f seeds
	kprof boot bzImage --qemu ./qemu "$@"
	cpio -t --quiet <initramfs | sed -n "s|^${PWD#/}/||p" >copied
}

@test "a workload's interpreter is copied, and never run on the host" {
	echo 'int creat(const char *, int); int main(void) { return creat("ran", 0600) < 0; }' >marker.c
	echo 'int main(void) { return 0; }' >main.c
	gcc -static -o interpreter marker.c
	gcc -o program main.c -Wl,--dynamic-linker="$PWD/interpreter"
	printf '#!%s\n' "$PWD/program" >script
	chmod +x script
	copies -- ./script
	same 'interpreter program script' "$(sort copied | xargs)"
	[ ! -e ran ]
}

@test "libraries are found where the dynamic linker finds them" {
	mkdir bin inherited by-variable own other-machine
	mkdir -p own/glibc-hwcaps/x86-64-v3
	echo 'int main(void) { return 0; }' >main.c
	link() {
		gcc main.c -Wl,--no-as-needed -Linherited -Lby-variable -Lown -Wl,-rpath-link,inherited:own -o "$@"
	}
	link inherited/libd.so -shared
	link inherited/libc2.so -shared -ld
	link own/libe.so -shared
	link by-variable/libb.so -shared -le -Wl,--enable-new-dtags,-rpath,'${ORIGIN}/../own'
	link bin/program -lc2 -lb -lm -Wl,--disable-new-dtags,-rpath,'$ORIGIN/../other-machine:$ORIGIN/../inherited'
	cp own/libe.so own/glibc-hwcaps/x86-64-v3
	cp inherited/libd.so by-variable
	cp inherited/libd.so other-machine
	poke other-machine/libd.so 18 '\xb7'
	ln -s bin/program program

	export LD_LIBRARY_PATH=$PWD/by-variable
	copies -- ./program
	same 'by-variable/libb.so inherited/libc2.so inherited/libd.so own/glibc-hwcaps/x86-64-v3/libe.so own/libe.so' \
		"$(grep '\.so$' copied | LC_ALL=C sort | xargs)"
	cpio -t --quiet <initramfs >all
	for library in $(ldd bin/program | grep -o '/[^ ]*'); do
		grep -Fx "$(realpath --relative-to=/ "$library")" all
	done
}

@test "a workload cannot get other files by naming them as its interpreter or library" {
	mkdir work
	echo 'int main(void) { return 0; }' >main.c
	echo private >secret
	chmod +x secret
	gcc -c -o object.o main.c
	gcc -pie -fPIE -o executable main.c
	mkfifo pipe
	for name in secret object.o executable pipe; do
		gcc -o "work/interpreted-$name" main.c -Wl,--dynamic-linker="$PWD/$name"
		gcc -shared -o stub.so main.c -Wl,-soname,"$PWD/$name"
		gcc -o "work/linked-$name" main.c -Wl,--no-as-needed stub.so
	done
	for name in secret object.o pipe; do
		printf '#!%s\n' "$PWD/$name" >"work/script-$name"
	done
	printf '#!/bin/sh\n./secret\n' >work/mention
	chmod +x work/* object.o
	copies --add work -- work/mention
	same work "$(grep -v ^work/ copied)"

	run -2 kprof boot bzImage --qemu ./qemu -- work/interpreted-secret
	says 'is no ELF interpreter'
	run -2 kprof boot bzImage --qemu ./qemu -- work/linked-secret
	says "needs $PWD/secret"
}
