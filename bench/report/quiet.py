"""Notices other programs on the cores. They slow OpenMP far more than sinter, and so would flatter it."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_TICK = 1 / os.sysconf("SC_CLK_TCK")


def _seconds_of_others(child: int) -> float:
    """The time that these cores have spent on anything but this process and its child."""
    cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    lines = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    busy = sum(int(ticks) for name, *times in lines if name in cores for ticks in times[:3])
    user, system = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (busy - int(user) - int(system)) * _TICK - time.process_time()


def undisturbed(measure: Callable[[], T], child: int, tries: int = 3) -> tuple[T, bool]:
    """The first result during which others had under a tenth of the cores, or else the last and False."""
    cores = len(os.sched_getaffinity(0))
    for _ in range(tries):
        start, before = time.monotonic(), _seconds_of_others(child)
        result = measure()
        if _seconds_of_others(child) - before < cores * (0.1 * (time.monotonic() - start) + 2 * _TICK):
            return result, True
    return result, False
