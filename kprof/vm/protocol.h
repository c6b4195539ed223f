/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What kprof, the guest's init and the QEMU plugin agree on. */
#pragma once

/* Init's instructions are files in the initramfs. In a list, each string ends with a NUL. */
#define GUEST_DIRECTORY "/.kprof"
#define GUEST_INIT GUEST_DIRECTORY "/init"
#define GUEST_WORKLOAD GUEST_DIRECTORY "/workload" /* the built-in one */
#define GUEST_COMMAND GUEST_DIRECTORY "/command"   /* list: directory, program, argv[0], ... */
#define GUEST_ENVIRONMENT GUEST_DIRECTORY "/environment" /* list: NAME=VALUE */
#define GUEST_MODULES GUEST_DIRECTORY "/modules"	 /* list: paths or names to load */
#define GUEST_RUN_CHECKS GUEST_DIRECTORY "/run-checks"	 /* exists for a boot test */
#define GUEST_SKIPS GUEST_DIRECTORY "/skips"		 /* list: steps to leave out */
#define GUEST_PROBES GUEST_DIRECTORY "/probes" /* list: a role, then a hex offset from _text */
#define GUEST_ROOT GUEST_DIRECTORY "/root"     /* exists if a root image is to be mounted there */

/* These exist if the guest has a module directory, below GUEST_DIRECTORY "/lib/modules". */
#define GUEST_MODPROBE GUEST_DIRECTORY "/modprobe"	     /* a link to init, which runs kmod's */
#define GUEST_MODPROBE_PATH GUEST_DIRECTORY "/modprobe-path" /* list: the path of kmod's */

enum probe_role {
	PROBE_PLAIN = 'p',
	PROBE_BEFORE_TARGET =
		'g',	  /* just before a jump's target, so the kernel must not optimise it */
	PROBE_JOIN = 'j', /* on that jump, to tell whether the workload takes it */
};

/* The kernel's console has the first serial port to itself. */
#define GUEST_REPORT_PORT "/dev/ttyS1"
#define GUEST_OUTPUT_PORT "/dev/ttyS2" /* what the workload printed */

/* Init's last act is to log this through printk. It arrives only if the console still works. */
#define GUEST_LOG "/dev/kmsg"
#define GUEST_END_MARKER "kprof: end of the run"

/*
 * The report is lines of words. Numbers are hexadecimal, and a missing build-id is "-".
 *
 *   release TEXT
 *   kernel START SIZE BUILD-ID
 *   module START SIZE BUILD-ID NAME
 *   kaslr-refused              the decompressor did not try to randomise
 *   cpus COUNT                 those that are online
 *   mitigation NAME TEXT
 *   begin STEP
 *   ok|skipped|failed STEP TEXT
 *   tainted MASK
 *   done
 */
#define STEP_MODULE "module"
#define STEP_WORKLOAD "workload"
#define STEP_FTRACE "ftrace"
#define STEP_EVENTS "events"
#define STEP_UNWIND "unwind"
#define STEP_KPROBES "kprobes"

/* Init signals to the plugin with an 8-byte NOP: these bytes, then a marker. */
#define MARKER_PREFIX 0x0f, 0x1f, 0x84, 0x00, 0x6b, 0x70, 0x72

enum marker {
	MARKER_WATCH = 1, /* trace without counting, to learn where interrupts enter */
	MARKER_START,	  /* count and sample */
	MARKER_STOP,	  /* write the counts and let the guest run at full speed */

	/* These may come at any time, and nest. Nothing between them is counted or sampled. */
	MARKER_PAUSE,
	MARKER_RESUME,
};

/* The start of the plugin's only error message, which goes to QEMU's standard error. */
#define PLUGIN_ERROR "cannot write the samples"
