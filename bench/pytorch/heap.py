"""Keeps page faults out of the peers' times."""

import ctypes


def reuse_freed_memory() -> None:
    """Unless glibc keeps it, page faults in each result take longer than the work.

    Call this before any other thread has allocated. Such a thread leaves an arena behind for later ones, and
    an arena maps each block of 64 MiB afresh.
    """
    trim_threshold, mmap_max, arena_max = -1, -4, -8  # from malloc.h
    for parameter, value in {trim_threshold: -1, mmap_max: 0, arena_max: 1}.items():
        if not ctypes.CDLL(None).mallopt(parameter, value):
            raise RuntimeError(f"malloc refuses the setting {parameter}")
