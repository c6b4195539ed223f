/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What kprof, the guest's init and the QEMU plugin agree on. */
#pragma once

/* Init's instructions are files in the initramfs. In a list, each string ends with a NUL. */
#define GUEST_DIRECTORY "/.kprof"
#define GUEST_INIT GUEST_DIRECTORY "/init"
#define GUEST_WORKLOAD GUEST_DIRECTORY "/workload" /* the built-in one */
#define GUEST_COMMAND GUEST_DIRECTORY "/command"   /* list: directory, program, argv[0], ... */
#define GUEST_SETUP GUEST_DIRECTORY "/setup"	   /* the same, for --setup */
#define GUEST_CLIENT GUEST_DIRECTORY "/client"	   /* the same, for --client */
#define GUEST_CPUS GUEST_DIRECTORY "/cpus"	   /* list: how many the workload gets */
#define GUEST_DURATION GUEST_DIRECTORY "/duration" /* list: microseconds, or 0 */
#define GUEST_PAUSED GUEST_DIRECTORY "/paused"	   /* exists if counting waits for kprof-start */
#define GUEST_DRIVERS GUEST_DIRECTORY "/drivers"   /* list: modules for the devices, in order */
#define GUEST_ENVIRONMENT GUEST_DIRECTORY "/environment" /* list: NAME=VALUE */
#define GUEST_MODULES GUEST_DIRECTORY "/modules"	 /* list: paths or names to load */
#define GUEST_RUN_CHECKS GUEST_DIRECTORY "/run-checks"	 /* exists for a boot test */
#define GUEST_SKIPS GUEST_DIRECTORY "/skips"		 /* list: steps to leave out */
#define GUEST_PROBES GUEST_DIRECTORY "/probes" /* list: a role, then a hex offset from _text */
#define GUEST_ROOT GUEST_DIRECTORY "/root"     /* exists if a root image is to be mounted there */

/* These exist if the guest has a module directory, below GUEST_DIRECTORY "/lib/modules". */
#define GUEST_MODPROBE GUEST_DIRECTORY "/modprobe"	     /* a link to init, which runs kmod's */
#define GUEST_MODPROBE_PATH GUEST_DIRECTORY "/modprobe-path" /* list: the path of kmod's */

/*
 * These are links to a copy of init. They are in /dev, because a workload in a root image sees that
 * directory too.
 */
#define GUEST_TOOLS "/dev/kprof"
#define GUEST_START GUEST_TOOLS "/kprof-start"
#define GUEST_STOP GUEST_TOOLS "/kprof-stop"
#define GUEST_AS_CLIENT GUEST_TOOLS "/as-client" /* runs its arguments at the client's end */

#define GUEST_DISK "/disk"
#define GUEST_CGROUP "/sys/fs/cgroup/workload"
#define GUEST_SERVER_ADDRESS "10.0.0.1"
#define GUEST_CLIENT_ADDRESS "10.0.0.2"

/* The built-in workload's argument: for a profile, and for a test of the kernel. */
#define FULL_ROUNDS "500"
#define TEST_ROUNDS "20"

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
 *   modules                    the module lines that follow replace any earlier ones
 *   module START SIZE BUILD-ID NAME
 *   lacks TEXT                 a part of the machine that the kernel cannot use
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
	/* The same for the workload's own use. They do not nest. */
	MARKER_HOLD,
	MARKER_RELEASE,

	MARKER_IGNORE_CPU, /* nothing that runs on this CPU is counted from now on */
	MARKERS_END
};

/* The workload's CPUs, without the one that a client gets. */
#define GUEST_MAX_CPUS 64
#define GUEST_ALL_CPUS (GUEST_MAX_CPUS + 1) /* with the client's */

/* The plugin is built with this as its API version, and kprof fills in the one that QEMU wants. */
#define PLUGIN_VERSION_PLACEHOLDER 0x76727066

/* The start of the plugin's only error message, which goes to QEMU's standard error. */
#define PLUGIN_ERROR "cannot write the samples"
