# SPDX-License-Identifier: GPL-2.0-or-later
"""simulate_samples.py KPROF VMLINUX RECORDING COUNT:SKID...: plain samples from branch stacks.

For each pair, it writes the file samples-COUNT-SKID as pre-aggregated text. A sample falls on an
instruction in proportion to a rough cost in cycles, and is reported up to SKID instructions later.
"""
import bisect
import collections
import itertools
import random
import re
import subprocess
import sys

LONGEST_RANGE = 200  # instructions; a longer one lies between two stacks
INSTRUCTION = re.compile(r"^(ffffffff\w+):\t(.*)", re.MULTILINE)
KERNEL_BRANCH = re.compile(r"\[kernel.kallsyms\]\+(\w+) -> \[kernel.kallsyms\]\+(\w+)")


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def cycles(instruction: str) -> int:
    if instruction.startswith(("lock", "rep", "div", "idiv", "xchg", "pause", "rdtsc")):
        return 20
    return 3 if "(" in instruction and not instruction.startswith(("lea", "nop")) else 1


def executed(dump: str, addresses: list[int]) -> list[int]:
    """Indexes into addresses, in the order in which they ran. A stack lists the newest first."""
    trace: list[int] = []
    start = None
    for line in reversed(dump.splitlines()):
        branch = KERNEL_BRANCH.match(line)
        if not branch:
            start = None
            continue
        source, target = (bisect.bisect_left(addresses, addresses[0] + int(offset, 16))
                          for offset in branch.groups())
        if start is not None and start <= source < min(start + LONGEST_RANGE, len(addresses)):
            trace.extend(range(start, source + 1))
        start = target
    return trace


def main(kprof: str, vmlinux: str, recording: str, settings: list[str]) -> None:
    code = INSTRUCTION.findall(output_of("objdump", "-d", "-j.text", "--no-show-raw-insn", vmlinux))
    addresses = [int(address, 16) for address, _ in code]
    costs = [cycles(instruction) for _, instruction in code]
    trace = executed(output_of(kprof, "dump", "-p", recording), addresses)
    clock = list(itertools.accumulate(costs[index] for index in trace))
    for setting in settings:
        count, skid = map(int, setting.split(":"))
        dice = random.Random(1)
        hits = dice.choices(range(len(trace)), cum_weights=clock, k=count)
        samples = collections.Counter(trace[(hit + dice.randint(0, skid)) % len(trace)]
                                      for hit in hits)
        with open(f"samples-{count}-{skid}", "w", encoding="ascii") as file:
            file.write("E cycles\n")
            file.writelines(f"S {addresses[index]:x} {n}\n" for index, n in samples.items())


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[4:])
