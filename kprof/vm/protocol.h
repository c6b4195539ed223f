/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What kprof, the guest's init and the QEMU plugin agree on. */
#pragma once

/* The job, as files in the initramfs. A list is strings that each end with a NUL. */
#define GUEST_FOLDER "/.kprof"
#define GUEST_INIT GUEST_FOLDER "/init"
#define GUEST_WORKLOAD GUEST_FOLDER "/workload"	      /* the built-in one */
#define GUEST_COMMAND GUEST_FOLDER "/command"	      /* list: folder, program, argv[0], ... */
#define GUEST_ENVIRONMENT GUEST_FOLDER "/environment" /* list: NAME=VALUE */
#define GUEST_MODULES GUEST_FOLDER "/modules"	      /* list: paths or names to load */
#define GUEST_RUN_CHECKS GUEST_FOLDER "/run-checks"   /* exists for a boot test */
#define GUEST_SKIPS GUEST_FOLDER "/skips"	      /* list: steps to leave out */
#define GUEST_PROBES GUEST_FOLDER "/probes" /* list: a role, then a hex offset from _text */
#define GUEST_ROOT GUEST_FOLDER "/root"	    /* exists if a root image is to be mounted there */

/* With a folder of modules, which is below GUEST_FOLDER "/lib/modules". */
#define GUEST_MODPROBE GUEST_FOLDER "/modprobe" /* a link to init, which runs the real one */
#define GUEST_MODPROBE_PATH GUEST_FOLDER "/modprobe-path" /* list: the real one */

enum probe_role {
	PROBE_PLAIN = 'p',
	PROBE_GUARD = 'g', /* just before the target of a jump, so it must not be optimised */
	PROBE_JOIN = 'j',  /* on such a jump, to tell whether it is taken */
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
	MARKER_WATCH = 1, /* follow every instruction, to learn where interrupts enter */
	MARKER_START,	  /* count and sample */
	MARKER_STOP,	  /* write the counts and let the guest run at full speed */
};

/* How the plugin's one message, on QEMU's standard error, begins. */
#define PLUGIN_ERROR "cannot write the samples"
