"""One device's raw figures, their file, and the ratios that the page and the charts both show."""

import json
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "performance"
DEVICES = {"cpu": "CPU", "cuda": "GPU"}
PEERS = {"eager": "Eager", "inductor": "Inductor", "tuned": "Tuned", "xla": "XLA"}
PARTS = ["large", "small", "first", "calls", "sweep", "products", "plain"]

# Times are in microseconds.
Row = dict[str, float]
Part = dict[str, Row]


@dataclass
class Figures:
    machine: str = ""
    parts: dict[str, Part] = field(default_factory=lambda: {name: {} for name in PARTS})


def load(folder: Path, device: str) -> Figures:
    """A part that has not been measured is empty."""
    path, figures = folder / f"{device}.json", Figures()
    if not path.exists():
        return figures
    saved = json.loads(path.read_text())
    return Figures(saved["machine"], figures.parts | saved["parts"])


def save(figures: Figures, folder: Path, device: str) -> None:
    """A line for each row, so that the changes of a new run are easy to read."""

    def lines(part: Part) -> str:
        rounded = {name: {key: float(f"{x:.4g}") for key, x in row.items()} for name, row in part.items()}
        return ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rounded.items())

    parts = ",\n".join(f'"{name}": {{\n{lines(part)}\n}}' for name, part in figures.parts.items())
    text = f'{{"machine": {json.dumps(figures.machine)}, "parts": {{\n{parts}\n}}}}\n'
    (folder / f"{device}.json").write_text(text)


def speedups(figures: Figures, part: str = "large") -> dict[str, float]:
    rows = figures.parts[part]
    return {name: min(row[peer] for peer in PEERS) / row["sinter"] for name, row in rows.items()}


def plain_speedups(figures: Figures, peer: str) -> dict[str, float]:
    return {name: row[peer] / row["sinter"] for name, row in figures.parts["plain"].items()}


def over_floor(part: Part) -> dict[str, float]:
    """A row that arithmetic bounds has no floor."""
    return {name: row["sinter"] / row["floor"] for name, row in part.items() if "floor" in row}


def sweep_and_fields(figures: Figures) -> tuple[dict[str, float], dict[str, float]]:
    """Time over the floor of each "SERIES/DTYPE/X", and of each workload from another field."""
    ratios = over_floor(figures.parts["sweep"])
    fields = {name.split("/")[1]: ratio for name, ratio in ratios.items() if name.startswith("fields/")}
    return {name: ratio for name, ratio in ratios.items() if not name.startswith("fields/")}, fields


def planning(figures: Figures) -> dict[str, dict[int, float]]:
    """The time for each number of nodes, of each "KIND" or "KIND/TARGET"."""
    graphs: dict[str, dict[int, float]] = {}
    for name, row in figures.parts["calls"].items():
        if name.startswith("planning/"):
            _, kind, nodes, *target = name.split("/")
            graphs.setdefault("/".join([kind, *target]), {})[int(nodes)] = row["time"]
    return graphs
