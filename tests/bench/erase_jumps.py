# SPDX-License-Identifier: GPL-2.0-or-later
"""erase_jumps.py VMLINUX OUTPUT < SITES: a copy with a NOP for the jump at each site.

Each line of SITES starts with an address. llvm-profgen drops a range that passes a jump in the
file, although the kernel turns many of those into NOPs at boot. With this copy it keeps them.
"""
import pathlib
import subprocess
import sys

NOPS = {0xEB: bytes.fromhex("6690"), 0xE9: bytes.fromhex("0f1f440000")}


def main(vmlinux: str, output: str) -> None:
    data = bytearray(pathlib.Path(vmlinux).read_bytes())
    headers = subprocess.check_output(["readelf", "-lW", vmlinux], text=True).splitlines()
    segments = [[int(word, 16) for word in line.split()[1:5]] for line in headers if " LOAD " in line]
    for address in {int(line.split()[0], 16) for line in sys.stdin}:
        for offset, start, _, size in segments:
            if start <= address < start + size:
                at = offset + address - start
                nop = NOPS.get(data[at], b"")
                data[at:at + len(nop)] = nop
    pathlib.Path(output).write_bytes(data)


main(*sys.argv[1:])
