"""The few figures that sum up a device, and the goal for each."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean, median

from figures import Figures, over_floor, planning, speedups, sweep_and_fields


def _geometric_mean(values: dict[str, float]) -> tuple[float, str]:
    return geometric_mean(values.values()), ""


def _median(values: dict[str, float]) -> tuple[float, str]:
    return median(values.values()), ""


def _least(values: dict[str, float]) -> tuple[float, str]:
    return min((value, name) for name, value in values.items())


def _most(values: dict[str, float]) -> tuple[float, str]:
    return max((value, name) for name, value in values.items())


@dataclass(frozen=True)
class Line:
    label: str
    values: Callable[[Figures], dict[str, float]]
    # Gives one figure, and the row that it belongs to if there is one.
    reduce: Callable[[dict[str, float]], tuple[float, str]]
    goals: dict[str, float]
    more_is_better: bool = False
    form: str = "{:.2f}"
    in_readme: bool = False


def _small_speedups(figures: Figures) -> dict[str, float]:
    return {name: row["inductor"] / row["sinter"] for name, row in figures.parts["small"].items()}


def _first_calls(size: str) -> Callable[[Figures], dict[str, float]]:
    return lambda figures: {name: row[size] / 1e3 for name, row in figures.parts["first"].items()}


def _extra_memory(figures: Figures) -> dict[str, float]:
    first = figures.parts["first"]
    return {
        name: first[name]["extra_bytes"] / row["bytes"]
        for name, row in figures.parts["large"].items()
        if row["kernels"] == 1 and name in first
    }


def _planning_times(figures: Figures) -> dict[str, float]:
    return {name: times[10_000] / 1e3 for name, times in planning(figures).items() if 10_000 in times}


def _planning_growth(figures: Figures) -> dict[str, float]:
    both = {name: times for name, times in planning(figures).items() if {1000, 10_000} <= times.keys()}
    return {name: times[10_000] / times[1000] for name, times in both.items()}


_FIRST_CALL = {"cpu": 25.0, "cuda": 110.0}
SWEEP_GOALS = {"cpu": 2.5, "cuda": 1.5}

LINES = [
    Line("Workloads measured", speedups, lambda values: (len(values), ""), {}, form="{}"),
    Line(
        "Speed over the best peer, geometric mean",
        speedups,
        _geometric_mean,
        {"cpu": 1.7, "cuda": 1.12},
        more_is_better=True,
        in_readme=True,
    ),
    Line(
        "Speed over the best peer, worst row",
        speedups,
        _least,
        {"cpu": 0.95, "cuda": 0.95},
        more_is_better=True,
        in_readme=True,
    ),
    Line(
        "Time over the floor, geometric mean",
        lambda figures: over_floor(figures.parts["large"]),
        _geometric_mean,
        {"cpu": 1.3, "cuda": 1.07},
        in_readme=True,
    ),
    Line(
        "Small size: speed over Inductor's call, geometric mean",
        _small_speedups,
        _geometric_mean,
        {"cpu": 2.5, "cuda": 5},
        more_is_better=True,
        form="{:.1f}",
    ),
    Line("First call, median", _first_calls("large"), _median, _FIRST_CALL, form="{:.0f} ms", in_readme=True),
    Line(
        "First call at the small size, median", _first_calls("small"), _median, _FIRST_CALL, form="{:.0f} ms"
    ),
    Line(
        "Extra memory of a one-kernel plan, most",
        _extra_memory,
        _most,
        {"cpu": 0.01, "cuda": 0.01},
        form="{:.2%}",
    ),
    Line(
        "Sweep: time over the floor, geometric mean",
        lambda figures: sweep_and_fields(figures)[0],
        _geometric_mean,
        {},
    ),
    Line("Sweep: worst point", lambda figures: sweep_and_fields(figures)[0], _most, SWEEP_GOALS),
    Line(
        "Other fields: worst time over the floor",
        lambda figures: sweep_and_fields(figures)[1],
        _most,
        SWEEP_GOALS,
    ),
    Line("Planning 10,000 nodes, slowest graph", _planning_times, _most, {"cpu": 100}, form="{:.0f} ms"),
    Line("Planning 10,000 nodes over 1,000, steepest", _planning_growth, _most, {}, form="{:.1f}"),
]


def result(line: Line, figures: Figures) -> str:
    if not (values := line.values(figures)):
        return ""
    value, row = line.reduce(values)
    return line.form.format(value) + (f" ({row})" if row and value else "")


def verdict(line: Line, device: str, figures: Figures) -> str:
    """The goal, and whether it was missed."""
    if device not in line.goals or not (values := line.values(figures)):
        return ""
    value, goal = line.reduce(values)[0], line.goals[device]
    sign, is_met = ("≥", value >= goal) if line.more_is_better else ("≤", value <= goal)
    return f"{sign} {line.form.format(goal)}" + ("" if is_met else ", **missed**")
