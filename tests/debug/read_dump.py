# SPDX-License-Identifier: GPL-2.0-or-later
"""read_dump.py DIR BUILD_ID: unwind-dump's second half, which reads the dump with drgn."""
import os
import re
import struct
import sys

import drgn
from drgn.helpers.linux.pid import find_task

READ_SIZE = 4242  # as in sleepers.c
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_NOTE = 1, 4
KERNEL_MAP = 0xFFFFFFFF80000000


def require(condition, message):
    if not condition:
        sys.exit(f"unwind-dump: {message}")


def add_vmcoreinfo(path, physical):
    """Lists the kernel's note among the dump's, as QEMU does if the guest has qemu_fw_cfg."""
    with open(path, "r+b") as dump:
        table, count = struct.unpack_from("<32xQ16xH", dump.read(64))
        dump.seek(table)
        segments = list(PROGRAM_HEADER.iter_unpack(dump.read(count * PROGRAM_HEADER.size)))
        offset = next(s[2] + physical - s[4] for s in segments
                      if s[0] == PT_LOAD and 0 <= physical - s[4] < s[5])
        dump.seek(offset)
        header = dump.read(12)
        name_size, text_size, _ = struct.unpack("<III", header)
        note = header + dump.read((name_size + 3 & ~3) + (text_size + 3 & ~3))
        index = next(i for i, s in enumerate(segments) if s[0] == PT_NOTE)
        dump.seek(segments[index][2])
        notes = dump.read(segments[index][5]) + note
        end = dump.seek(dump.seek(0, os.SEEK_END) + 7 & ~7)
        dump.write(notes)
        dump.seek(table + index * PROGRAM_HEADER.size)
        dump.write(PROGRAM_HEADER.pack(PT_NOTE, 0, end, 0, 0, len(notes), len(notes), 0))
    return note.decode("latin-1")


def map_page_table(program, info):
    """QEMU's dump has physical addresses only, and drgn 0.0.22 wants the top table's virtual one."""
    table = int(re.search(r"SYMBOL\(init_top_pgt\)=(\w+)", info)[1], 16)
    physical = table - KERNEL_MAP + int(re.search(r"NUMBER\(phys_base\)=(\S+)", info)[1])
    program.add_memory_segment(
        table, 4096, lambda _, size, offset, __: program.read(physical + offset, size, True))


def return_addresses(pid, trace):
    """Those up to the system call's entry."""
    addresses = []
    for frame in trace:
        if not frame.is_inline:
            addresses.append(frame.pc)
            if frame.symbol().name.startswith("entry_SYSCALL_64"):
                return addresses
    sys.exit(f"unwind-dump: task {pid} does not unwind to the system call's entry:\n{trace}")


def agrees(program, addresses, reported):
    """The kernel's own unwinder leaves out the scheduler's functions."""
    ours = iter(addresses)
    theirs = [{symbol.address + int(offset, 16) for symbol in program.symbols(name)}
              for name, offset in re.findall(r"(\S+)\+(0x\w+)/", reported)]
    require(theirs, "the kernel reports no stacks; it needs CONFIG_STACKTRACE")
    return all(any(address in namesakes for address in ours) for namesakes in theirs)


def read_size(frame):
    try:
        count = frame["count"] if frame.name in ("vfs_read", "ksys_read") else None
    except KeyError:
        return None
    except Exception as error:
        # drgn 0.0.22 cannot evaluate DW_OP_entry_value, which later ones report as absent.
        if str(error).endswith(("opcode 0xa3", "opcode 0xf3")):
            return None
        raise
    return None if count is None or count.absent_ else count.value_()


def main(directory, build_id):
    with open(f"{directory}/console", errors="replace") as console:
        lines = re.findall(r"^(notes|vmcoreinfo|stack:\d+) ([0-9a-f]*)\s*$", console.read(), re.M)
    facts = {key: bytes.fromhex(value) for key, value in lines}
    with open(f"{directory}/pairs") as pairs:
        rows = [[int(field, 0) for field in line.split()] for line in pairs]
    moved_ends = {new + size for old, new, _, size in rows if old != new}

    note = struct.pack("<III4s", 4, 20, 3, b"GNU") + bytes.fromhex(build_id)
    require(note in facts["notes"], "the running kernel has another build-id")
    info = add_vmcoreinfo(f"{directory}/dump", int(facts["vmcoreinfo"].split()[0], 16))
    require(f"BUILD-ID={build_id}\n" in info, "the dump has another build-id")
    slide = int(re.search(r"KERNELOFFSET=(\w+)", info)[1], 16)

    program = drgn.Program()
    program.set_core_dump(f"{directory}/dump")
    map_page_table(program, info)
    program.load_debug_info([f"{directory}/vmlinux.debug"])
    tasks = frames = moved = variables = 0
    for key, reported in facts.items():
        if not key.startswith("stack:"):
            continue
        pid = int(key[len("stack:"):])
        trace = program.stack_trace(find_task(program, pid))
        if os.environ.get("V"):
            print(f"task {pid}\n{trace}", file=sys.stderr)
        stack = return_addresses(pid, trace)
        require(agrees(program, stack, reported.decode()),
                f"drgn and the kernel disagree about task {pid}:\n{trace}\n{reported.decode()}")
        sizes = [size for size in map(read_size, trace) if size is not None]
        require(set(sizes) <= {READ_SIZE}, f"task {pid} shows a read of {sizes} bytes:\n{trace}")
        tasks += 1
        frames += len(stack)
        moved += sum(pc - slide in moved_ends for pc in stack)
        variables += len(sizes)
    require(moved, "no task sleeps in a call that has moved, so the dump shows nothing")
    print(f"drgn unwinds {tasks} tasks as the kernel does: {frames} frames, {moved} at moved calls,"
          f" {variables} variables right; build-id {build_id} in the kernel, the dump, the debug"
          " file and the stripped file")


main(*sys.argv[1:])
