"""Draws runner's speed as a multiple of the best peer's, from the file that `--json` wrote."""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

AHEAD, BEHIND, INK, FAINT = "#2f6fb3", "#c2703d", "#1f2328", "#6a737d"


def leads(results):
    """Our lead over the best peer in each race, with the race and the peer, smallest first."""
    races = {}
    for scenario in results["scenarios"].values():
        for figure in scenario["figures"]:
            if figure["against"] and "runner" in figure["medians"]:
                lead = 1 / figure["ratio"] if figure["at_most"] else figure["ratio"]
                races.setdefault(figure["title"], []).append((lead, figure["title"], figure["against"]))
    return sorted(min(race) for race in races.values())


def draw(rows, machine, path):
    values, titles, peers = zip(*rows, strict=True)
    chart = Figure(figsize=(7.6, 0.8 + 0.27 * len(rows)), layout="constrained")
    axes = chart.subplots()
    bars = axes.barh(titles, values, height=0.62, color=[AHEAD if each >= 1 else BEHIND for each in values])
    labels = [
        f"{value:.{1 if value >= 2 else 2}f}x {peer}" for value, peer in zip(values, peers, strict=True)
    ]
    axes.bar_label(bars, labels, padding=4, color=INK, bbox={"color": "white", "pad": 1})
    axes.axvline(1, color=FAINT, linewidth=0.8, linestyle=":", zorder=0)
    axes.set_xlim(0, max(*values, 1) * 1.4)
    axes.set_xticks([1], ["level"], color=FAINT)
    axes.margins(y=0.02)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    chart.suptitle("runner's speed, as a multiple of the best peer's", color=INK, fontweight="bold")
    chart.supxlabel(machine["cpu"], color=FAINT, fontsize=8)
    chart.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser("python -m bench.chart", description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("out", type=Path, metavar="OUT.svg")
    options = parser.parse_args()
    results = json.loads(options.file.read_text())
    if not (rows := leads(results)):
        parser.error(f"{options.file} holds no race against a peer")
    # Text stays text and ids are fixed, so the file is small and changes only with the figures.
    with matplotlib.rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "runner"}):
        draw(rows, results["machine"], options.out)


if __name__ == "__main__":
    main()
