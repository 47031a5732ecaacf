"""Draw the README's chart from the first table of docs/benchmarks.md, so that the two cannot disagree."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"


def main():
    section = (DOCS / "benchmarks.md").read_text("utf-8").split("## SVC")[1].split("\n## ")[0]
    rows = re.findall(r"^\| ([\w-]+) \|.*?\| ([\d.]+)x \| ([\d.]+)x \|", section, re.M)[::-1]
    figure, panes = plt.subplots(1, 2, figsize=(8, 3.4), sharey=True, layout="constrained")
    for column, (axes, title) in enumerate(zip(panes, ("fit", "predict"), strict=True), start=1):
        bars = axes.barh([row[0] for row in rows], [float(row[column]) for row in rows], color="#2a6f97")
        axes.bar_label(bars, fmt="%.1fx", padding=3)
        axes.axvline(1, color="#c1121f", linewidth=1)
        axes.set(title=f"SVC {title}", xticks=[], xmargin=0.15)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel("Speed over the fastest of LIBSVM, scikit-learn and scikit-learn-intelex (red line)", size=10)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
