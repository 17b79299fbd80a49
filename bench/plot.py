"""Draws the CSV files that run.py wrote, each as a PNG beside it. Needs only matplotlib."""

import csv
import sys
from pathlib import Path

from matplotlib.figure import Figure

COLUMNS = {"us": "back to back", "alone_us": "between ordinary kernels"}


def plot(path: Path) -> None:
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["us"]]
    if not rows:
        return
    cases, arms = (list(dict.fromkeys(row[key] for row in rows)) for key in ("case", "arm"))
    pitch = len(arms) + 1
    figure = Figure(figsize=(12, 1.5 + 0.15 * pitch * len(cases)), layout="constrained")
    panels = figure.subplots(1, len(COLUMNS), sharey=True)
    for panel, (column, title) in zip(panels, COLUMNS.items(), strict=True):
        best = {case: min(float(row[column]) for row in rows if row["case"] == case) for case in cases}
        for offset, arm in enumerate(arms):
            times = {row["case"]: float(row[column]) for row in rows if row["arm"] == arm}
            places = [cases.index(case) * pitch + offset for case in times]
            bars = panel.barh(places, [best[case] / us for case, us in times.items()], height=0.9, label=arm)
            panel.bar_label(bars, [f"{us:.1f} µs" for us in times.values()], fontsize=7, padding=2)
        panel.set(title=title, xlabel="speed, as a share of the fastest", xlim=(0, 1.15))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks([index * pitch + (len(arms) - 1) / 2 for index in range(len(cases))], cases, fontsize=8)
    panels[0].set_ylim(pitch * len(cases) - 1, -1)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(arms), frameon=False)
    figure.suptitle(f"{rows[0]['operation']} on {rows[0]['gpu']}, torch {rows[0]['torch']}")
    figure.savefig(path.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} FILE.csv...")
    for name in sys.argv[1:]:
        plot(Path(name))
