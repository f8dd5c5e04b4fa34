"""Timing whole processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

STPP = Path(sys.executable).with_name("stpp")
CLIP = "MOT17-09-SDP"  # of 525 frames


class Run(NamedTuple):
    """Of a whole process. Its peak memory is never given as less than that of the one that started it."""

    seconds: float
    cpu_seconds: float
    gigabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU, {self.gigabytes:.2f} GB)"

    def over(self, other):
        return f"{self.seconds / other.seconds:.2f}x ({self.cpu_seconds / other.cpu_seconds:.2f}x by CPU)"


def run(*command, **environment):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, output)


def quickest(rounds, *commands):
    """The best run of each command. They take turns, so that a change in the machine's pace touches them all."""
    return list(map(min, zip(*([run(*command) for command in commands] for _ in range(rounds)), strict=True)))
