"""What the PyTorch benchmarks share: the contenders, a fair process for them, the clock and the check."""

import functools
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
from heap import reuse_freed_memory
from torch.utils._pytree import tree_leaves
from turns import Timer, in_turns

CONTENDERS: dict[str, dict[str, str] | None] = {
    "eager": None,
    "inductor": {"backend": "inductor"},
    "tuned": {"backend": "inductor", "mode": "max-autotune-no-cudagraphs"},
    "sinter": {"backend": "sinter"},
}


def use_every_core() -> None:
    """As sinter and XLA do."""
    torch.set_num_threads(len(os.sched_getaffinity(0)))


def run_fairly(main: Callable[[], None]) -> None:
    reuse_freed_memory()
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


def timer(work: Callable[[], object], device: str) -> Timer:
    """Each measurement is of about 20 ms of calls."""
    calls = max(1, round(0.02 / min(seconds(work, device) for _ in range(3))))
    return functools.partial(seconds, work, device, calls)


def medians(works: Mapping[str, Callable[[], object]], device: str, rounds: int = 7) -> dict[str, float]:
    return in_turns({name: timer(work, device) for name, work in works.items()}, rounds)


def require_agreement(got: Any, wanted: Any, contender: str) -> None:
    """A few integers may differ, where a float was within rounding of a tie."""
    for a, b in zip(tree_leaves(got), tree_leaves(wanted), strict=True):
        tolerance = {torch.float32: 1e-3, torch.bfloat16: 1 / 16}.get(b.dtype, 0)
        size = b.float().abs()
        differing = int((~((a.float() - b.float()).abs() <= tolerance * (size + size.mean()))).sum())
        if differing > (0 if b.is_floating_point() else b.numel() // 100):
            raise RuntimeError(f"{contender} differs from eager in {differing} of {b.numel()} elements")
