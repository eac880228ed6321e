"""Draws the charts. They have no background, and colours that show on a light page and on a dark one."""

import math
from collections import defaultdict
from pathlib import Path

import matplotlib
from figures import DEVICES, Figures, speedups, sweep_and_fields
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from summary import SWEEP_GOALS

_INK, _WIN, _LOSS = "#7d8590", "#3d8bd9", "#e5603d"
_DTYPES = {
    "float32": _WIN,
    "bfloat16": "#d98e04",
    "float16": "#2da58a",
    "float64": "#a371e0",
    "uint8": "#db61a2",
    "int16": "#8aa61e",
    "int32": "#1fb0cc",
    "int64": "#b08968",
}
_STYLE = {
    # Text stays text, and names do not vary from run to run.
    "svg.fonttype": "none",
    "svg.hashsalt": "sinter",
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.transparent": True,
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}


def _peers(devices: dict[str, Figures]) -> Figure:
    gains = {device: speedups(figures) for device, figures in devices.items()}
    names = list(dict.fromkeys(name for each in gains.values() for name in each))
    figure = Figure(figsize=(8.5, 5.6), layout="constrained")
    for axes, (device, each) in zip(figure.subplots(1, len(gains), sharey=True), gains.items(), strict=True):
        # Bars start at parity on a logarithmic scale, so a loss is as long as the same win.
        axes.set_xscale("log")
        for name, gain in each.items():
            colour = _LOSS if round(gain, 2) < 1 else _WIN
            axes.barh(names.index(name), gain - 1, left=1, height=0.7, color=colour)
            axes.text(max(gain, 1) * 1.02, names.index(name), f"{gain:.2f}", va="center", color=colour)
        ends = [1.0, *each.values()]
        axes.axvline(1, color=_INK, linewidth=1)
        ticks = [0.25, 0.5, 0.7, 1, 1.5, 2, 3, 5, 8]
        axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
        axes.minorticks_off()
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
        axes.set(
            title=DEVICES[device], xlim=(min(ends) / 1.1, max(ends) * 1.3), ylim=(len(names) - 0.4, -0.6)
        )
    figure.supxlabel(
        "sinter's speed over the fastest of eager PyTorch, Inductor, tuned Inductor and XLA", size=10
    )
    return figure


def _short(count: int) -> str:
    if count >= 1 << 20:
        return f"{round(count / (1 << 20))}M"
    return f"{round(count / 1024)}k" if count > 4096 else str(count)


def _series(axes: Axes, lines: dict[str, dict[int, float]], least_share: float) -> None:
    axes.set_xscale("log")
    axes.axhline(1, color=_INK, linewidth=0.6)
    axes.axhline(least_share, color=_LOSS, linewidth=0.8, linestyle="--")
    for dtype, shares in lines.items():
        axes.plot(list(shares), list(shares.values()), color=_DTYPES[dtype], linewidth=1.3)
    xs = sorted({x for shares in lines.values() for x in shares})
    ticks = xs if len(xs) <= 4 else [xs[0], 1 << round(math.log2(xs[0] * xs[-1]) / 2), xs[-1]]
    axes.set_xticks(ticks, [_short(x) for x in ticks])
    axes.minorticks_off()
    axes.tick_params(length=0, labelsize=8)


def _sweep(figures: Figures, device: str) -> Figure:
    series: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    points = sweep_and_fields(figures)[0]
    for name, ratio in points.items():
        operation, dtype, x = name.rsplit("/", 2)
        series[operation][dtype][int(x)] = 1 / ratio
    columns = 4
    rows = math.ceil(len(series) / columns)
    figure = Figure(figsize=(10, 1.35 * rows + 0.8), layout="constrained")
    for i, (operation, lines) in enumerate(series.items()):
        axes = figure.add_subplot(
            rows, columns, i + 1, title=operation, ylim=(0, 1.03 / min(1, *points.values()))
        )
        axes.set_yticks([0, 0.5, 1] if i % columns == 0 else [])
        _series(axes, lines, 1 / SWEEP_GOALS[device])
    keys = [Line2D([], [], color=colour, label=dtype) for dtype, colour in _DTYPES.items()]
    keys.append(Line2D([], [], color=_LOSS, linestyle="--", label="goal"))
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), columnspacing=1.2)
    figure.suptitle(f"{DEVICES[device]}: share of a copy's speed, against the size that each series varies")
    return figure


def draw(devices: dict[str, Figures], folder: Path) -> None:
    with matplotlib.rc_context(_STYLE):
        charts = {f"sweep-{device}": _sweep(figures, device) for device, figures in devices.items()}
        for name, chart in (charts | {"peers": _peers(devices)}).items():
            chart.savefig(folder / f"{name}.svg", metadata={"Date": None})
