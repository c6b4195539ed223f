# SPDX-License-Identifier: GPL-2.0-or-later
"""race.py PASSES BASELINE KERNEL...: time builds of User Mode Linux against the first.

A shared core can change its speed by half from one second to the next. So a pass starts all the
kernels on one CPU, and they take turns of a few milliseconds, in a random order. Each turn is
compared with the baseline's in the same round, and the pass gives the median of those changes. A
figure is the median over the passes, with its 95% interval from resampling them.
"""
import contextlib
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator

ROUNDS = 9
RESAMPLINGS = 2000
# The letters are those that workload.c reads.
CASES = {"w": "trained, warm", "W": "trained, cold", "m": "unseen, warm", "M": "unseen, cold"}

# The cycles of each round, by case and kernel.
Pass = dict[tuple[str, str], list[int]]


@contextlib.contextmanager
def started(kernel: str) -> Iterator[subprocess.Popen[str]]:
    # Where the host puts a file's pages changes the time by a few percent. A new copy for each
    # pass turns that into noise, which the interval shows.
    with tempfile.TemporaryDirectory(dir=".") as directory:
        # lpj= spares the boot the calibration of its delay loop.
        command = [shutil.copy(kernel, f"{directory}/linux"), "mem=64M", "quiet", "lpj=1000000"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True,
                              start_new_session=True) as process:
            yield process


def take_turn(kernel: str, process: subprocess.Popen[str], case: str) -> tuple[int, str]:
    """Gives the cycles for a request, and the checksum of the replies."""
    assert process.stdin and process.stdout
    process.stdin.write(case)
    process.stdin.flush()
    messages = ""
    for line in process.stdout:
        if line.startswith("result "):
            _, cycles, checksum = line.split()
            return int(cycles), checksum
        messages += line
    sys.exit(f"bench-native: error: {kernel} ended:\n{messages[-1000:]}")


def run_pass(kernels: list[str]) -> Pass:
    cycles: Pass = {(case, kernel): [] for case in CASES for kernel in kernels}
    with contextlib.ExitStack() as stack:
        running = [(kernel, stack.enter_context(started(kernel)))
                   for kernel in random.sample(kernels, len(kernels))]
        for case in "".join(CASES) * ROUNDS:
            random.shuffle(running)
            results = {kernel: take_turn(kernel, process, case) for kernel, process in running}
            for kernel, (median, checksum) in results.items():
                if checksum != results[kernels[0]][1]:
                    sys.exit(f"bench-native: error: {kernel} gave other replies than {kernels[0]}")
                cycles[case, kernel].append(median)
    return cycles


def change(passes: list[Pass], case: str, kernel: str, baseline: str) -> str:
    changes = [statistics.median(100 * (after / before - 1)
                                 for after, before in zip(one[case, kernel], one[case, baseline]))
               for one in passes]
    medians = [statistics.median(random.choices(changes, k=len(changes)))
               for _ in range(RESAMPLINGS)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return f"{statistics.median(changes):+.1f}% ({low:+.1f} to {high:+.1f})"


def typical_cycles(passes: list[Pass], case: str, kernel: str) -> str:
    return f"{statistics.median(turn for one in passes for turn in one[case, kernel]):.0f} cycles"


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:24}" + "".join(f"{cell:>26}" for cell in cells))


def main(count: int, kernels: list[str]) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    passes = [run_pass(kernels) for _ in range(count)]
    baseline, *others = kernels
    print_row("", list(CASES.values()))
    print_row(baseline, [typical_cycles(passes, case, baseline) for case in CASES])
    for kernel in others:
        print_row(kernel, [change(passes, case, kernel, baseline) for case in CASES])


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
