"""Times the suite under eager PyTorch, Inductor and sinter's `torch.compile` back end, in one process."""

import argparse
import functools
import statistics
from collections.abc import Callable

import torch
from method import CONTENDERS, compiled, describe, medians, require_agreement, run_fairly, seconds
from suite import Workload, workloads
from torch.utils._pytree import tree_leaves


def copy_bandwidth(device: str) -> float:
    """Of the faster copy. On a CPU, PyTorch's own goes through the caches, and would flatter everyone."""

    def copy(target: torch.Tensor, source: torch.Tensor) -> None:
        target.copy_(source)

    source = torch.ones(1 << (28 if device == "cuda" else 26), device=device)
    target = torch.zeros_like(source)
    copies = {name: functools.partial(compiled(copy, name), target, source) for name in ("eager", "sinter")}
    return float(2 * source.nbytes / min(medians(copies, device).values()))


def measure(
    workload: Workload, device: str, contenders: list[str]
) -> tuple[int, dict[str, float], dict[str, float]]:
    """The bytes moved, and the seconds of each contender's first call and of a warm one."""
    torch._dynamo.reset()
    torch.manual_seed(1)
    arguments = [each.draw(device) for each in workload.inputs]
    wanted = workload.function(*arguments)
    calls: dict[str, Callable[[], object]] = {
        name: functools.partial(compiled(workload.function, name), *arguments) for name in contenders
    }
    first = {name: seconds(call, device) for name, call in calls.items()}
    for name, call in calls.items():
        require_agreement(call(), wanted, name)
    return sum(tensor.nbytes for tensor in tree_leaves((arguments, wanted))), first, medians(calls, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--size", choices=["large", "small"], default="large")
    parser.add_argument("--only", nargs="+", choices=list(workloads("cpu", "large")), metavar="WORKLOAD")
    peers = [name for name in CONTENDERS if name != "sinter"]
    parser.add_argument("--peers", nargs="+", choices=peers, default=peers)
    options = parser.parse_args()
    contenders = [*options.peers, "sinter"]

    bandwidth = copy_bandwidth(options.device)
    print(f"{describe(options.device)}. A copy moves {bandwidth / 1e9:.0f} GB/s. Times are in µs.")
    print(f"{'':22}" + "".join(f"{name:>10}" for name in ["floor", *contenders]) + "  best peer/sinter")
    first_calls, speedups, over_floor = [], [], []
    for name, workload in workloads(options.device, options.size).items():
        if options.only and name not in options.only:
            continue
        moved, first, warm = measure(workload, options.device, contenders)
        first_calls.append(first)
        speedup = min(warm[peer] for peer in options.peers) / warm["sinter"]
        if not workload.has_product:
            speedups.append(speedup)
        if workload.is_memory_bound:
            over_floor.append(warm["sinter"] / (moved / bandwidth))
        times = [moved / bandwidth, *warm.values()]
        print(f"{name:22}" + "".join(f"{1e6 * t:10.0f}" for t in times) + f"{speedup:18.2f}", flush=True)

    if speedups:
        print(f"Best peer over sinter, rows without a product: {statistics.geometric_mean(speedups):.2f}")
    if over_floor:
        print(f"sinter over the floor, memory-bound rows: {statistics.geometric_mean(over_floor):.2f}")
    # The tuned one may find what the default one has just compiled.
    for name in (each for each in contenders if each != "tuned"):
        print(
            f"First call, median, {name}: {1e3 * statistics.median(each[name] for each in first_calls):.0f} ms"
        )


if __name__ == "__main__":
    run_fairly(main)
