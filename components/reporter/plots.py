"""Each plot of the report, as a function that draws on the axes that it is given."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from components.reporter.drawing import COLOURS, MUTED, WIDTH, series_style
from components.reporter.results import Result
from components.reporter.runs import BASELINE

Styles = dict[str, dict[str, Any]]  # by model
SPEED = "Impressions scored a second"


def accuracy(axes: Axes, results: list[Result], split: str, styles: Styles) -> None:
    """Plot each model's AUC, with its confidence interval."""
    for row, result in enumerate(results):
        measured, style = result.metrics[split], styles[result.name]
        axes.plot(measured["auc_interval"], [row, row], color=style["color"], lw=4, alpha=0.35)
        axes.plot(measured["auc"], row, **style, markersize=7)
        if result.name == BASELINE:
            axes.axvline(measured["auc"], color=MUTED, linestyle=":", linewidth=1)
    axes.set_yticks(range(len(results)), [result.name for result in results])
    axes.set(xlabel="AUC", ylim=(len(results) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
    _resize(axes, max(3.3, 0.7 + 0.23 * len(results)))


def speed(axes: Axes, results: list[Result], split: str, styles: Styles) -> None:
    """Plot AUC against scoring speed."""
    for result in results:
        measured = result.metrics[split]
        point = measured["impressions_per_second"], measured["auc"]
        axes.plot(*point, **styles[result.name], markersize=8, linestyle="", label=result.name)
    axes.set(xlabel=SPEED, ylabel="AUC", xscale="log")
    axes.margins(0.12)
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.5, high * 1.5)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 50 * low else (1,)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def curves(axes: Axes, table: pd.DataFrame, column: str, label: str, styles: Styles) -> None:
    """Plot one column of the training curves by epoch, with the kept epoch circled."""
    for name, rows in table.dropna(subset=column).groupby("model", sort=False):
        style = styles[str(name)]
        for number, (_, run) in enumerate(rows.groupby("seed", sort=False)):
            line = {"color": style["color"], "alpha": 0.3 if number else 1}
            named = {} if number else {"label": name, "marker": style["marker"], "markersize": 3}
            axes.plot(run["epoch"], run[column], **line, **named)
            kept = run[run["kept"]]
            axes.plot(kept["epoch"], kept[column], "o", **line, markersize=9, fillstyle="none")
    axes.set(xlabel="Epoch", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def sweep(axes: Axes, key: str, lines: dict[str, list[Result]], split: str, figure: str) -> None:
    """Plot the metric named `figure`, AUC or speed, against the swept setting `key`."""
    ticks = set()
    for number, (label, results) in enumerate(lines.items()):
        values = [result.swept[key] for result in results]
        measured = [result.metrics[split] for result in results]
        style = series_style(number)
        axes.plot(values, [each[figure] for each in measured], **style, label=label)
        if figure == "auc":
            low, high = np.transpose([each["auc_interval"] for each in measured])
            axes.fill_between(values, low, high, color=style["color"], alpha=0.12, linewidth=0)
        ticks.update(values)
    if min(ticks) > 0 and max(ticks) >= 100 * min(ticks):
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.set_xticks(sorted(ticks), [f"{tick:g}" for tick in sorted(ticks)])
    axes.set(xlabel=key, ylabel="AUC" if figure == "auc" else SPEED)
    if figure != "auc":
        axes.set_ylim(bottom=0)


def informativeness(axes: Axes, result: Result) -> None:
    """Plot the selector's mean rating of a click, by its position in the history."""
    rows = _by_position(axes, result, "Informativeness")
    low, high = rows["mean"] - rows["deviation"], rows["mean"] + rows["deviation"]
    axes.plot(rows["position"], rows["mean"], color=COLOURS[0], label="mean")
    axes.fill_between(
        rows["position"], low, high, color=COLOURS[0], alpha=0.15, linewidth=0, label="± deviation"
    )
    if "threshold" in result.settings and result.settings.get("gate", True):
        axes.axhline(result.settings["threshold"], color=COLOURS[1], ls="--", label="threshold")


def selections(axes: Axes, result: Result) -> None:
    """Plot how often a click is selected, by its position in the history."""
    rows = _by_position(axes, result, "Share of clicks")
    axes.bar(rows["position"], rows["selected"], color=COLOURS[0], label="selected and let through")
    axes.set_ylim(bottom=0)


def word_matches(axes: Axes, words: dict[str, Any]) -> None:
    """Draw a heat map of the similarities between two titles' words."""
    matches = np.array(words["matches"], float)
    down, across = (
        [word if len(word) <= 14 else f"{word[:13]}…" for word in words[name]]
        for name in ("click", "candidate")
    )
    image = axes.imshow(matches, cmap="Blues", aspect="auto", interpolation="none")
    axes.set_xticks(range(len(across)), across, rotation=55, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(down)), down)
    axes.set(xlabel="Recommendation", ylabel="Past click")
    axes.tick_params(length=0)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(image, aspect=30).outline.set_visible(False)  # type: ignore[operator]
    _resize(axes, max(2.8, 1.3 + 0.19 * len(down)))


def _by_position(axes: Axes, result: Result, label: str) -> pd.DataFrame:
    """Label the axes of a plot by history position, and return the data to plot."""
    axes.set(xlabel="Position in the history (1 is the newest click)", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return pd.DataFrame(result.inspection["informativeness"], dtype=float)


def _resize(axes: Axes, height: float) -> None:
    axes.figure.figure.set_size_inches(WIDTH, height)  # type: ignore[union-attr]
