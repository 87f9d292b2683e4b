"""Tables and figures of measured rates."""

from collections.abc import Mapping, Sequence

from benchmarks import pages
from benchmarks.evidence import paper
from benchmarks.evidence.rows import ALPHA, Arm, Row
from benchmarks.evidence.running import Key, Rate

Rates = Mapping[Key, Rate]

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7")  # Okabe and Ito's palette
OVERVIEW = ("level", "hard", "power")  # the tables in the first figure
MARKERS = "os^D"


def _target(arms: Sequence[Arm]) -> str:
    texts = [
        f"{arm.at_least:g} to {arm.at_most:g}"
        if arm.at_least and arm.at_most < 1
        else f"≥ {arm.at_least:g}"
        if arm.at_least
        else f"≤ {arm.at_most:g}"
        for arm in arms
        if arm.has_target
    ]
    return "; ".join(dict.fromkeys(texts))


def table(rows: Sequence[Row], rates: Rates) -> str:
    arms = list(dict.fromkeys(arm for row in rows for arm in row.arms))
    facts = [name for name in ("test used", "authors") if any(row.facts.get(name) for row in rows)]
    targeted = any(arm.has_target for row in rows for arm in row.arms.values())

    def cell(row: Row, arm: str) -> str:
        if arm not in row.arms:
            return ""
        rate = rates[row.table, row.name, arm]
        again = "†" * (rate.count > row.arms[arm].count)
        return f"{rate.value:z.3f}{again} ({rate.lower:z.3f}–{rate.upper:.3f})"

    lines = [
        [row.name]
        + [cell(row, arm) for arm in arms]
        + [_target(list(row.arms.values()))] * targeted
        + [row.facts.get(name, "") for name in facts]
        for row in rows
    ]
    return pages.table(["Scenario", *arms, *["target"] * targeted, *facts], lines)


def tables(rows: Sequence[Row], rates: Rates) -> dict[str, str]:
    names = dict.fromkeys(row.table for row in rows)
    return {name: table([row for row in rows if row.table == name], rates) for name in names}


def publish(rows: Sequence[Row], rates: Rates, stamp: str) -> None:
    """Write whole tables, or their figure, into the manual, each with a stamp below it."""
    if rows[0].table == "split":
        split_figure(rows, rates)
        pages.write_block("evidence.md", "split", stamp)
        return
    if rows[0].table in OVERVIEW:
        overview_figure(rows, rates)
    for name, text in tables(rows, rates).items():
        pages.write_block("evidence.md", name, f"{text}\n\n{stamp}".strip())


def overview_figure(rows: Sequence[Row], rates: Rates) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 11), layout="constrained")
    parts = [
        [row for row in rows if row.table in tables] for tables in (OVERVIEW[:2], OVERVIEW[2:])
    ]
    panels = figure.subplots(2, height_ratios=list(map(len, parts)))
    series = {
        "full": ("full",),
        "split": ("split",),
        "peer": ("hyppo",),
    }
    for axes, part, title in zip(panels, parts, ("Level", "Power"), strict=True):
        for k, (label, arms) in enumerate(series.items()):
            found = [
                (y + 0.2 * (k - 1), rates[row.table, row.name, arm])
                for y, row in enumerate(part)
                for arm in arms
                if arm in row.arms
            ]
            errors = [[r.value - r.lower for _, r in found], [r.upper - r.value for _, r in found]]
            x, y = [r.value for _, r in found], [y for y, _ in found]
            axes.errorbar(
                x, y, xerr=errors, fmt=MARKERS[k], ms=3.5, lw=0.8, color=COLOURS[k], label=label
            )
        axes.set_yticks(range(len(part)), [row.name for row in part], fontsize=8)
        axes.set(ylim=(len(part), -1), xlabel="rejection rate, with its 95% interval", title=title)
        axes.axvline(ALPHA, color="grey", lw=0.8)
    panels[0].set_xlim(-0.002, 0.15)
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    figure.savefig(pages.DOCS / "images" / "evidence.png", dpi=90)


def split_figure(rows: Sequence[Row], rates: Rates) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5), layout="constrained")
    panels = figure.subplots(2, 4, sharex=True, sharey="row")
    for alternative, line in zip((False, True), panels, strict=True):
        for test, axes in zip(paper.TESTS, line, strict=True):
            part = [
                r for r in rows if (r.facts["test"], r.facts["alternative"]) == (test, alternative)
            ]
            for k, power in enumerate(paper.POWERS):
                found = [rates[row.table, row.name, power] for row in part]
                errors = [[r.value - r.lower for r in found], [r.upper - r.value for r in found]]
                x = [row.facts["n"] * 1.04 ** (k - 1.5) for row in part]
                style = {"marker": MARKERS[k], "ms": 4, "lw": 1, "color": COLOURS[k]}
                axes.errorbar(
                    x, [r.value for r in found], errors, label=f"split power {power}", **style
                )
            axes.axhline(ALPHA, color="grey", lw=0.8)
            axes.set(
                xscale="log", title="" if alternative else test, xlabel="n" if alternative else ""
            )
            axes.set_xticks(paper.SIZES, list(map(str, paper.SIZES)))
            axes.minorticks_off()
        line[0].set_ylabel(f"rejection rate, {'alternative' if alternative else 'null'}")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(pages.DOCS / "images" / "split.png", dpi=90)
