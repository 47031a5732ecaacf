"""The table and the chart of a comparison."""

import math
from statistics import geometric_mean
from typing import NamedTuple

from contestants import MODULES, OURS

COLOURS = dict(zip(MODULES, ("#0072B2", "#E69F00", "#009E73", "#CC79A7"), strict=True))  # Okabe and Ito's palette
MARKERS = dict(zip(MODULES, "osD^", strict=True))
SMALLEST_GAP = 1e-16  # stands for zero on a logarithmic axis


class Result(NamedTuple):
    data: str
    shape: str
    contestant: str
    fit: float = math.nan
    predict: float = math.nan
    peak_mb: float = math.nan
    added_mb: float = math.nan
    score: float = math.nan
    gap: float = math.nan
    failure: str | None = None


def speed_up(result, results, phase):
    """The time of the fastest peer that finished, over this result's."""
    peers = [other for other in results if other.data == result.data and other.contestant != OURS and not other.failure]
    return min((getattr(peer, phase) for peer in peers), default=math.nan) / getattr(result, phase)


def _cell(value, form, unit=""):
    return "" if math.isnan(value) else format(value, form) + unit


def markdown(results, score_name):
    header = ["data", "library", "fit (s)", "speed", "predict (s)", "speed", "peak MB", "added MB", score_name, "gap"]
    rows, failures = [header], []
    for result in results:
        cells = [f"{result.data} ({result.shape})".replace("|", "\\|"), result.contestant]
        for phase in ("fit", "predict"):
            cells += [_cell(getattr(result, phase), ".4f"), _cell(speed_up(result, results, phase), ".2f", "x")]
        cells += [_cell(result.peak_mb, ".0f"), _cell(result.added_mb, ".0f")]
        cells += [_cell(result.score, ".4f"), _cell(result.gap, ".1e")]
        if result.failure:
            cells[2] = "no result"
            failures.append(f"- {result.contestant} on {result.data}: {result.failure}")
        rows.append(cells)

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * (width - 1) + ("-" if column < 2 else ":") for column, width in enumerate(widths)])
    lines = [
        "| " + " | ".join(f"{cell:{'<' if i < 2 else '>'}{widths[i]}}" for i, cell in enumerate(row)) + " |"
        for row in rows
    ]
    lines += ["", "Speed is relative to the fastest peer that finished; higher is faster."]
    for phase in ("fit", "predict"):
        ratios = [speed_up(result, results, phase) for result in results if result.contestant == OURS]
        if known := [ratio for ratio in ratios if not math.isnan(ratio)]:
            lines.append(
                f"{OURS} {phase}: geometric mean {geometric_mean(known):.2f}x, lowest {min(known):.2f}x, "
                f"on {len(known)} of {len(ratios)} data sets."
            )
    return "\n".join([*lines, "", *failures]).rstrip() + "\n"


def chart(results, score_name, title, path):
    """Draw dots, not bars: on a logarithmic axis the length of a bar means nothing."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter

    labels = {result.data: f"{result.data}\n{result.shape}" for result in results}
    contestants = list(dict.fromkeys(result.contestant for result in results))
    heights = {
        (data, name): row + 0.7 * ((place + 0.5) / len(contestants) - 0.5)
        for row, data in enumerate(labels)
        for place, name in enumerate(contestants)
    }
    panels = {"fit": "fit (s)", "predict": "predict (s)", "peak_mb": "peak memory (MB)", "score": score_name}
    panels["gap"] = "gap in float64"

    figure = Figure(figsize=(14, 1.6 + 0.75 * len(labels)), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, gridspec_kw={"wspace": 0.08})
    for axis, (field, heading) in zip(axes, panels.items(), strict=True):
        logarithmic = field in ("fit", "predict", "gap")
        for name in contestants:
            done = [result for result in results if result.contestant == name and not result.failure]
            values = [getattr(result, field) for result in done]
            values = [max(value, SMALLEST_GAP) for value in values] if logarithmic else values
            at = [heights[result.data, name] for result in done]
            axis.plot(values, at, MARKERS[name], color=COLOURS[name], label=name)
        if logarithmic and not all(result.failure for result in results):
            axis.set_xscale("log")
            low, high = axis.get_xlim()
            axis.set_xlim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
            axis.xaxis.set_minor_formatter(NullFormatter())
        for row in range(0, len(labels), 2):
            axis.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
        axis.set_title(heading, fontsize="medium")
        axis.grid(axis="x", color="0.85")
        axis.tick_params(left=False)
    axes[2].set_xlim(0, 1.05 * axes[2].get_xlim()[1])

    for result in results:
        if result.failure:
            at = (0.02, heights[result.data, result.contestant])
            style = {"color": COLOURS[result.contestant], "fontsize": "small", "va": "center"}
            axes[0].text(*at, "no result", transform=axes[0].get_yaxis_transform(), **style)
    axes[0].set_yticks(range(len(labels)), labels.values(), parse_math=False)
    axes[0].set_ylim(len(labels) - 0.5, -0.5)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(title, fontsize="medium")
    figure.savefig(path, dpi=120)
