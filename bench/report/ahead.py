"""Fills Inductor's cache from many processes, so that the one that times only has to load from it."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Lock
from typing import Any

import torch
from method import compiled, use_every_core
from suite import workloads

_gpu: Lock


def _start(gpu: Lock) -> None:
    """Inductor picks a kernel's settings by timing them, for which a process needs the GPU to itself."""
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    global _gpu
    _gpu = gpu
    use_every_core()
    bench = CachingAutotuner.bench

    def bench_alone(*arguments: Any, **options: Any) -> Any:
        with gpu:
            return bench(*arguments, **options)

    CachingAutotuner.bench = bench_alone


def _compile(device: str, size: str, name: str, contender: str) -> None:
    torch._dynamo.reset()
    workload = workloads(device, size)[name]
    with _gpu:
        arguments = [each.draw(device) for each in workload.inputs]
        torch.get_device_module(device).synchronize()
    compiled(workload.function, contender)(*arguments)


def compile_ahead(device: str, jobs: list[tuple[str, str, str]]) -> None:
    """Each job is a size, a workload and a contender."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=spawn, initializer=_start, initargs=(spawn.Lock(),)) as pool:
        for job, future in [(job, pool.submit(_compile, device, *job)) for job in jobs]:
            if error := future.exception():
                print(f"Not compiled ahead, {' '.join(job)}: {error}", file=sys.stderr)
