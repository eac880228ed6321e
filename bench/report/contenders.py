"""Timers for sinter's peers on one workload, each checked against eager PyTorch."""

import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import torch
import xla
from method import compiled, require_agreement, seconds, timer, use_every_core
from suite import Input, model_dtype, workloads
from torch import Tensor
from torch._inductor.cpu_vec_isa import pick_vec_isa
from turns import Timer

Work = Callable[[], object]

# Tensor cores reach the GPU's power limit within milliseconds, so these run for 25 ms or more, as sinter does.
_CALLS_OF_PRODUCTS = {"linear_gelu_residual": 80, "batched_scores": 160}


def _on_cpu(work: Work) -> Timer:
    warm = timer(work, "cpu")

    def measure() -> float:
        work()
        result = warm()
        time.sleep(0.02)  # Idle OpenMP threads spin for a while, on the cores that the next contender needs.
        return result

    return measure


def _queued_seconds(work: Work, calls: int) -> float:
    """The GPU sleeps until all the calls are queued, so it never waits for Python."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for cycles in (1 << 24, 1 << 26, 1 << 28):
        torch.cuda._sleep(cycles)
        work()
        start.record()
        for _ in range(calls):
            work()
        end.record()
        is_asleep = not start.query()
        end.synchronize()
        if is_asleep:
            return start.elapsed_time(end) / 1e3 / calls
    raise RuntimeError("the calls could not be queued ahead of the GPU")


def _pytorch(work: Work, device: str, size: str, calls: int) -> Timer:
    if device == "cpu":
        return _on_cpu(work)
    return functools.partial(_queued_seconds, work, calls) if size == "large" else timer(work, device)


def _xla_seconds(work: Work, calls: int) -> float:
    def all_calls() -> None:
        for _ in range(calls - 1):
            work()
        jax.block_until_ready(work())

    return seconds(all_calls, "cpu") / calls


def _xla(function: Callable[..., Any], tensors: list[Tensor], wanted: Any, device: str) -> Timer:
    arguments = [jax.dlpack.from_dlpack(x if x.is_floating_point() else x.int()) for x in tensors]
    once = functools.partial(jax.jit(function), *arguments)
    require_agreement(jax.tree.map(torch.from_dlpack, jax.block_until_ready(once())), wanted, "xla")
    if device == "cpu":
        return _on_cpu(lambda: jax.block_until_ready(once()))

    # XLA's stream cannot be put to sleep, so Python's share is spread over a program that does the work
    # several times. XLA does not know that their arguments are the same.
    copies = 8
    several = functools.partial(
        jax.jit(lambda sets: [function(*each) for each in sets]), [arguments] * copies
    )
    jax.block_until_ready(several())
    return lambda: min(_xla_seconds(once, 100), _xla_seconds(several, 20) / copies)


def peer_timers(device: str, size: str, name: str, peers: list[str]) -> dict[str, Timer]:
    use_every_core()
    if device == "cpu" and not pick_vec_isa():
        raise RuntimeError("Inductor has found no vector instructions that work, and would be unfairly slow")
    torch._dynamo.reset()
    torch.manual_seed(1)
    workload = workloads(device, size)[name]
    arguments = [each.draw(device) for each in workload.inputs]
    wanted = workload.function(*arguments)
    timers = {}
    for peer in peers:
        if peer == "xla":
            timers[peer] = _xla(xla.WORKLOADS[name], arguments, wanted, device)
        else:
            work = functools.partial(compiled(workload.function, peer), *arguments)
            require_agreement(work(), wanted, peer)
            timers[peer] = _pytorch(work, device, size, _CALLS_OF_PRODUCTS.get(name, 20))
    return timers


def matmul_timer(shape: str, layout: str) -> Timer:
    """torch.matmul of a plain product on the CPU, given as in bench/sweep/products.hpp."""
    use_every_core()
    batch, rows, columns, depth = map(int, shape.split("x"))

    def operand(letter: str, *sides: int) -> Tensor:
        if letter == "t":
            return operand("n", *reversed(sides)).mT
        return Input(sides if batch == 1 else (batch, *sides), model_dtype("cpu")).draw("cpu")

    a, b = operand(layout[0], rows, depth), operand(layout[1], depth, columns)
    return _on_cpu(functools.partial(torch.matmul, a, b))
