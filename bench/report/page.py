"""Writes the tables of docs/performance.md and the README. Run by itself, it checks that they are current."""

import difflib
import functools
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from figures import (
    DEVICES,
    FOLDER,
    PEERS,
    Figures,
    load,
    over_floor,
    plain_speedups,
    planning,
    speedups,
    sweep_and_fields,
)
from summary import LINES, result, verdict

Devices = dict[str, Figures]

PAGES = [FOLDER.with_suffix(".md"), FOLDER.parents[1] / "README.md"]
_BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_UNITS = {"cpu": (1e3, "ms"), "cuda": (1, "µs")}
_CALLS = {
    "latency/warm_call": "Warm `jit` call that writes `2 * x + y` into 64 borrowed elements",
    "latency/warm_call_with_borrow": "The same, with the three `borrow` calls",
    "latency/bare_launch": "A bare `cuLaunchKernel`",
}


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [heading, *rows]]
    lines.insert(1, "|---|" + "--:|" * (len(heading) - 1))
    return "\n".join(lines) + "\n"


def _cell(value: float | None, form: str = "{:.2f}") -> str:
    return "" if value is None else form.format(value)


def _time(microseconds: float | None, unit: float = 1) -> str:
    if microseconds is None:
        return ""
    value = microseconds / unit
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _summary(devices: Devices) -> str:
    rows = [[line.label] for line in LINES]
    for device, figures in devices.items():
        for row, line in zip(rows, LINES, strict=True):
            row += [result(line, figures), verdict(line, device, figures)]
    return _table(["", "CPU", "Goal", "GPU", "Goal"], rows)


def _headline(devices: Devices) -> str:
    rows = [
        [line.label, *(result(line, each) for each in devices.values())] for line in LINES if line.in_readme
    ]
    return _table(["", *DEVICES.values()], rows)


def _gain(ratio: float) -> str:
    return _cell(ratio, "**{:.2f}, slower**" if round(ratio, 2) < 1 else "{:.2f}")


def _against_peers(figures: Figures, device: str) -> str:
    unit, unit_name = _UNITS[device]
    gains, floors = speedups(figures), over_floor(figures.parts["large"])
    rows = [
        [
            name,
            *(_time(row[key], unit) for key in [*PEERS, "sinter"]),
            _gain(gains[name]),
            _cell(floors.get(name)),
        ]
        for name, row in figures.parts["large"].items()
    ]
    return _table(
        [f"Large size, {unit_name}", *PEERS.values(), "sinter", "Best peer / sinter", "Over the floor"], rows
    )


def _details(figures: Figures, device: str) -> str:
    others = {"unfused": "Unfused / sinter"} | ({"eigen": "Eigen / sinter"} if device == "cpu" else {})
    large, rows = figures.parts["large"], []
    for name, row in large.items():
        first, small = figures.parts["first"].get(name, {}), figures.parts["small"].get(name, {})
        rows.append(
            [
                name,
                f"{row['kernels']:.0f}",
                _cell(first["extra_bytes"] / row["bytes"] if first else None, "{:.2%}"),
                _time(first.get("large"), 1e3),
                _time(small.get("sinter")),
                _time(small.get("inductor")),
                *(_cell(row[other] / row["sinter"]) for other in others),
            ]
        )
    means = (geometric_mean(row[other] / row["sinter"] for row in large.values()) for other in others)
    heading = [
        "",
        "Kernels",
        "Extra memory",
        "First call, ms",
        "Small, µs",
        "Inductor, small, µs",
        *others.values(),
    ]
    return _table(heading, [*rows, ["Geometric mean", *[""] * 5, *map(_cell, means)]])


def _device(figures: Figures, device: str) -> str:
    speeds = [row["bytes"] / row["floor"] / 1e3 for row in figures.parts["large"].values() if "floor" in row]
    if not speeds:
        return "Not measured.\n"
    span = " to ".join(dict.fromkeys(f"{speed:,.0f}" for speed in (min(speeds), max(speeds))))
    machine = f"{figures.machine}. The copy moved {span} GB/s.\n"
    return "\n".join([machine, _against_peers(figures, device), _details(figures, device)])


def _sweep(devices: Devices) -> str:
    def worst(device: str, count: int = 10) -> list[tuple[str, str]]:
        points = sorted(sweep_and_fields(devices[device])[0].items(), key=lambda point: -point[1])
        return ([(name, _cell(ratio)) for name, ratio in points] + [("", "")] * count)[:count]

    def heading(device: str) -> list[str]:
        return [
            f"Worst of {len(sweep_and_fields(devices[device])[0])} on the {DEVICES[device]}",
            "Over the floor",
        ]

    rows = [[*cpu, *gpu] for cpu, gpu in zip(worst("cpu"), worst("cuda"), strict=True)]
    return _table(heading("cpu") + heading("cuda"), rows)


def _fields(devices: Devices) -> str:
    ratios = [sweep_and_fields(figures)[1] for figures in devices.values()]
    names = dict.fromkeys(name for each in ratios for name in each)
    rows = [[name, *(_cell(each.get(name)) for each in ratios)] for name in names]
    return _table(["Time over the floor", *DEVICES.values()], rows)


def _per_device(part: str, table: Callable[[Figures, str], str], devices: Devices) -> str:
    return "\n".join(
        table(figures, device) if figures.parts[part] else f"Not measured on the {DEVICES[device]}.\n"
        for device, figures in devices.items()
    )


def _products(figures: Figures, device: str) -> str:
    unit, unit_name = _UNITS[device]
    others = {"eigen": "Eigen"} if device == "cpu" else {}
    times = PEERS | others | {"unfused": "Unfused", "sinter": "sinter"}
    gains = speedups(figures, "products")
    rows = [
        [
            name,
            *(_time(row[key], unit) for key in times),
            _gain(gains[name]),
            f"{row['kernels']:.0f}",
            _time(row["first"], 1e3),
        ]
        for name, row in figures.parts["products"].items()
    ]
    heading = [f"{DEVICES[device]}, {unit_name}", *times.values()]
    return _table([*heading, "Best peer / sinter", "Kernels", "First call, ms"], rows)


def _plain(figures: Figures, device: str) -> str:
    peer, peer_name = ("eager", "PyTorch") if device == "cpu" else ("cublaslt", "cuBLASLt")
    gains = plain_speedups(figures, peer)
    rate, rate_name = (1e3, "GFLOP/s") if device == "cpu" else (1e6, "TFLOP/s")

    def described(name: str) -> list[str]:
        kind, shape, layout = name.split("/")
        return [kind, shape.removeprefix("1x").replace("x", " × "), layout]

    rows = [
        [
            *described(name),
            _time(row[peer]),
            _time(row["sinter"]),
            _time(row["flops"] / row["sinter"], rate),
            _cell(gains[name]),
        ]
        for name, row in figures.parts["plain"].items()
    ]
    worst = min(gains, key=gains.__getitem__)
    rows.append(["**Worst**", *described(worst)[1:], "", "", "", _cell(gains[worst])])
    rows.append(["**Geometric mean**", *[""] * 5, _cell(geometric_mean(gains.values()))])
    heading = [DEVICES[device], "[Batch ×] M × N × K", "Layout", f"{peer_name}, µs", "sinter, µs"]
    return _table([*heading, f"sinter, {rate_name}", f"{peer_name} / sinter"], rows)


PRODUCT_TABLES: dict[str, Callable[[Devices], str]] = {
    "products": functools.partial(_per_device, "products", _products),
    "plain": functools.partial(_per_device, "plain", _plain),
}


def _calls(devices: Devices) -> str:
    times = [figures.parts["calls"] for figures in devices.values()]
    rows = [
        [label, *(_cell(each.get(name, {}).get("time")) for each in times)] for name, label in _CALLS.items()
    ]
    return _table(["Host time, µs", *DEVICES.values()], rows)


def _planning(devices: Devices) -> str:
    graphs = planning(devices["cpu"])
    sizes = sorted({nodes for times in graphs.values() for nodes in times})
    rows = [[name, *(_time(times.get(nodes), 1e3) for nodes in sizes)] for name, times in graphs.items()]
    return _table(["Planning, ms", *(f"{nodes:,} nodes" for nodes in sizes)], rows)


def _current(text: str, devices: Devices) -> str:
    tables = PRODUCT_TABLES | {"summary": _summary, "headline": _headline, "sweep": _sweep, "fields": _fields}
    tables |= {"calls": _calls, "planning": _planning}

    def block(match: re.Match[str]) -> str:
        name = match[2]
        return f"{match[1]}{_device(devices[name], name) if name in devices else tables[name](devices)}\n{match[3]}"

    return _BLOCK.sub(block, text)


def rewrite(devices: Devices) -> None:
    for page in PAGES:
        page.write_text(_current(page.read_text("utf-8"), devices), "utf-8")


def _check() -> None:
    devices = {device: load(FOLDER, device) for device in DEVICES}
    for page in PAGES:
        text = page.read_text("utf-8")
        if not _BLOCK.search(text):
            sys.exit(f"{page} has no table of figures")
        if changes := "".join(
            difflib.unified_diff(text.splitlines(True), _current(text, devices).splitlines(True))
        ):
            sys.exit(f"{changes}\n{page} differs from the figures; run scripts/bench-report --steps draw")


if __name__ == "__main__":
    _check()
