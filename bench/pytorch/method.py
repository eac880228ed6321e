"""What the PyTorch benchmarks share: the contenders, a fair process for them, and the clock."""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch

CONTENDERS: dict[str, dict[str, str] | None] = {
    "eager": None,
    "inductor": {"backend": "inductor"},
    "tuned": {"backend": "inductor", "mode": "max-autotune-no-cudagraphs"},
    "sinter": {"backend": "sinter"},
}

# Unless glibc keeps freed memory, page faults in each result take longer than the work.
_REUSE_MEMORY = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}


def run_fairly(main: Callable[[], None]) -> None:
    if any(name not in os.environ for name in _REUSE_MEMORY):
        os.execve(sys.executable, sys.orig_argv, _REUSE_MEMORY | os.environ)
    # A first call is to compile, and not to find an earlier run's binary.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        main()


def describe(device: str) -> str:
    if device == "cuda":
        return f"PyTorch {torch.__version__}, {torch.cuda.get_device_name()}"
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    return f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads, Inductor's vectors: {pick_vec_isa()}"


def compiled(function: Callable[..., Any], contender: str) -> Callable[..., Any]:
    settings = CONTENDERS[contender]
    return function if settings is None else torch.compile(function, dynamic=False, **settings)


def seconds(work: Callable[[], object], device: str, calls: int = 1) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        work()
    wait()
    return (time.perf_counter() - start) / calls


def medians(works: Mapping[str, Callable[[], object]], device: str, rounds: int = 7) -> dict[str, float]:
    """They take turns, so that a change in the machine's speed meets them all."""
    calls = {
        name: max(1, round(0.02 / min(seconds(work, device) for _ in range(2))))
        for name, work in works.items()
    }
    times = [
        {name: seconds(work, device, calls[name]) for name, work in works.items()} for _ in range(rounds)
    ]
    return {name: statistics.median(each[name] for each in times) for name in works}
