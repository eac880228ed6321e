"""Measures each part of a device's figures, row by row. PyTorch is imported only by those that need it."""

import os
import re
import subprocess
import traceback
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from figures import PEERS, Row
from native import Program, Server
from quiet import undisturbed
from turns import Timer, in_turns

Rows = Iterator[tuple[str, Row]]

_PEERS_AT = {"large": list(PEERS), "small": ["inductor"]}
_PRODUCTS = "products/"


def machine(device: str) -> str:
    cpuinfo = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    vectors = (
        "AVX-512" if "avx512f" in cpuinfo["flags"] else "AVX2" if "avx2" in cpuinfo["flags"] else "no AVX2"
    )
    host = f"{len(os.sched_getaffinity(0))} cores of {cpuinfo['model name']}"
    if device == "cuda":
        query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        gpu, driver = subprocess.check_output(query, text=True).strip().split(", ")
        hardware = f"{gpu}, driver {driver}, with {host}"
    else:
        hardware = f"{host} (family {cpuinfo['cpu family']}, {vectors})"
    virtual = " in a virtual machine" if "hypervisor" in cpuinfo["flags"] else ""
    return f"{hardware}{virtual}; PyTorch {version('torch')}, JAX {version('jax')}"


def _workloads(program: Program, only: str, group: str = "") -> list[str]:
    names = [name.split("/")[-2] for name in program.names(f"^{group}large/.*/fused")]
    return [name for name in names if re.search(only, name)]


def _microseconds(server: Server, label: str, timers: dict[str, Timer], rounds: int) -> Row:
    times, was_quiet = undisturbed(lambda: in_turns(timers, rounds), server.pid)
    if not was_quiet:
        server.failures[label] = "other programs kept the cores busy, so time this again"
    return {name: 1e6 * seconds for name, seconds in times.items()}


def _with_copy(
    program: Program, server: Server, label: str, timers: dict[str, Timer], rounds: int
) -> tuple[Row, float]:
    """The times, and the bytes that the fastest copy moved in a microsecond meanwhile."""
    copies = program.names("^copy/")
    times = _microseconds(server, label, {name: server.timer(name) for name in copies} | timers, rounds)
    return times, max(server.latest[name]["bytes"] / times.pop(name) for name in copies)


def _with_peers(
    program: Program, only: str, size: str, group: str = ""
) -> Iterator[tuple[Server, str, dict[str, Timer]]]:
    from contenders import peer_timers

    names = _workloads(program, only, group)
    with program.serve([f"{group}{size}/{name}" for name in names]) as server:
        for name in names:
            try:
                peers = peer_timers(program.device, size, name, _PEERS_AT[size])
            except RuntimeError:  # One row's trouble is not to cost the others.
                server.failures[f"{group}{size}/{name}"] = traceback.format_exc()
            else:
                yield server, name, peers


def compile_peers(program: Program, only: str, steps: list[str]) -> None:
    """For those of the steps that have peers to compile, or else for all."""
    from ahead import compile_ahead

    sets = {"large": ("large", ""), "small": ("small", ""), "products": ("large", _PRODUCTS)}
    chosen = [sets[step] for step in steps if step in sets] or list(sets.values())
    jobs: list[tuple[str, str, str]] = [
        (size, name, peer)
        for peer in ("tuned", "inductor")  # Tuning takes longest, so it starts first.
        for size, group in chosen
        if peer in _PEERS_AT[size]
        for name in _workloads(program, only, group)
    ]
    compile_ahead(program.device, jobs)


def _own_timers(program: Program, server: Server, workload: str) -> dict[str, Timer]:
    variants = {"sinter": "fused", "unfused": "unfused"} | (
        {"eigen": "eigen"} if program.device == "cpu" else {}
    )
    return {key: server.timer(f"{workload}/{variant}") for key, variant in variants.items()}


def large(program: Program, only: str) -> Rows:
    from suite import workloads

    for server, name, peers in _with_peers(program, only, "large"):
        own = _own_timers(program, server, f"large/{name}")
        row, bandwidth = _with_copy(program, server, f"large/{name}", own | peers, rounds=5)
        if counters := server.latest.get(f"large/{name}/fused"):
            row |= {"bytes": counters["bytes"], "kernels": counters["kernels"]}
            if workloads(program.device, "large")[name].is_memory_bound:
                row["floor"] = counters["bytes"] / bandwidth
            yield name, row


def small(program: Program, only: str) -> Rows:
    for server, name, peers in _with_peers(program, only, "small"):
        own = {"sinter": server.timer(f"small/{name}/fused")}
        yield name, _microseconds(server, f"small/{name}", own | peers, rounds=5)


def first(program: Program, only: str) -> Rows:
    with program.serve([]) as server:
        for name in _workloads(program, only):
            row: Row = {}
            for size in ("large", "small"):
                call = f"{size}/{name}/first_call"
                row |= _microseconds(server, call, {size: server.timer(call)}, rounds=3)
            if counters := server.latest.get(f"large/{name}/first_call"):
                yield name, row | {"extra_bytes": counters["extra_bytes"]}


def calls(program: Program, only: str) -> Rows:
    with program.serve([]) as server:
        for group, rounds in (("latency", 9), ("planning", 3)):
            timers = {
                name: server.timer(name) for name in program.names(f"^{group}/") if re.search(only, name)
            }
            for name, time in _microseconds(server, group, timers, rounds).items():
                yield name, {"time": time}


def sweep(program: Program, only: str) -> Rows:
    def case(benchmark: str) -> str:
        return benchmark.removeprefix("sweep/").removesuffix("/fused")

    names = [name for name in program.names("^sweep/") if re.search(only, case(name))]
    # Few enough that the memory's speed holds still, and enough that the copy is a small part of the time.
    together = 10
    with program.serve(names) as server:
        for start in range(0, len(names), together):
            timers = {name: server.timer(name) for name in names[start : start + together]}
            times, bandwidth = _with_copy(
                program, server, f"{names[start]} and the next few", timers, rounds=3
            )
            for name in (each for each in timers if each in server.latest):
                yield case(name), {"sinter": times[name], "floor": server.latest[name]["bytes"] / bandwidth}


def products(program: Program, only: str) -> Rows:
    for server, name, peers in _with_peers(program, only, "large", _PRODUCTS):
        label = f"{_PRODUCTS}large/{name}"
        row = _microseconds(server, label, _own_timers(program, server, label) | peers, rounds=5)
        row |= _microseconds(server, label, {"first": server.timer(f"{label}/first_call")}, rounds=3)
        if counters := server.latest.get(f"{label}/fused"):
            yield name, row | {"kernels": counters["kernels"]}


def plain(program: Program, only: str) -> Rows:
    from contenders import matmul_timer

    fused = program.names("^plain/.*/fused")
    cases = {name: name.removeprefix("plain/").removesuffix("/fused") for name in fused}
    names = [name for name, case in cases.items() if re.search(only, case)]
    with program.serve(names) as server:
        for name in names:
            _, shape, layout = cases[name].split("/")
            timers = {"sinter": server.timer(name)}
            if program.device == "cpu":
                timers["eager"] = matmul_timer(shape, layout)
            else:
                timers["cublaslt"] = server.timer(f"plain/{cases[name]}/cublaslt")
            row = _microseconds(server, name, timers, rounds=5)
            if counters := server.latest.get(name):
                yield cases[name], row | {"flops": counters["flops"]}


MEASURE: dict[str, Callable[[Program, str], Rows]] = {
    "large": large,
    "small": small,
    "first": first,
    "calls": calls,
    "sweep": sweep,
    "products": products,
    "plain": plain,
}
