"""The tables and figures of docs/appendix.md, from the stored results alone."""

from collections.abc import Collection, Mapping

from benchmarks import pages
from benchmarks.evidence.rows import ALPHA
from benchmarks.evidence.store import Cell, Design, Table

PAGE = "appendix.md"
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7")  # Okabe and Ito's palette
MARKERS = "os^D"
OVERVIEW = ("level", "hard", "power")  # the tables in the first figure
SPLIT = "split"  # the table that is shown as the second figure only


def publish(tables: Mapping[str, Table], changed: Collection[str]) -> None:
    """Write every table, but only the figures of changed ones, since git cannot merge pictures."""
    for name, text in blocks(tables).items():
        pages.write_block(PAGE, name, text)
    if set(OVERVIEW) & set(changed):
        overview_figure(tables)
    if SPLIT in changed:
        split_figure(tables[SPLIT])


def blocks(tables: Mapping[str, Table]) -> dict[str, str]:
    """What belongs between each pair of the page's markers."""
    return {name: markdown(table) for name, table in tables.items() if name != SPLIT}


def markdown(table: Table) -> str:
    entries = table.values()
    arms = list(dict.fromkeys(arm for entry in entries for arm in entry.cells))
    facts = list(dict.fromkeys(fact for entry in entries for fact in entry.facts))
    targeted = any(cell.design.has_target for entry in entries for cell in entry.cells.values())
    lines = [
        [name]
        + [rate_text(entry.cells.get(arm)) for arm in arms]
        + [target_text([cell.design for cell in entry.cells.values()])] * targeted
        + [str(entry.facts.get(fact, "")) for fact in facts]
        for name, entry in table.items()
    ]
    return pages.table(["Scenario", *arms, *["target"] * targeted, *facts], lines)


def rate_text(cell: Cell | None) -> str:
    if cell is None or not (rate := cell.rate).count:
        return ""
    return f"{rate.value:z.3f}{'†' * rate.is_rerun} ({rate.lower:z.3f}–{rate.upper:.3f})"


def target_text(designs: list[Design]) -> str:
    texts = [
        f"{design.at_least:g} to {design.at_most:g}"
        if design.at_least and design.at_most < 1
        else f"≥ {design.at_least:g}"
        if design.at_least
        else f"≤ {design.at_most:g}"
        for design in designs
        if design.has_target
    ]
    return "; ".join(dict.fromkeys(texts))


def overview_figure(tables: Mapping[str, Table]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 11), layout="constrained")
    parts = [
        [row for name in names for row in tables[name].items()]
        for names in (OVERVIEW[:2], OVERVIEW[2:])
    ]
    panels = figure.subplots(2, height_ratios=list(map(len, parts)))
    series = {"full": "full", "split": "split", "peer": "hyppo"}
    for axes, part, title in zip(panels, parts, ("Level", "Power"), strict=True):
        for k, (label, arm) in enumerate(series.items()):
            found = [
                (y + 0.2 * (k - 1), entry.cells[arm].rate)
                for y, (_, entry) in enumerate(part)
                if arm in entry.cells
            ]
            errors = [[r.value - r.lower for _, r in found], [r.upper - r.value for _, r in found]]
            x, y = [r.value for _, r in found], [y for y, _ in found]
            axes.errorbar(
                x, y, xerr=errors, fmt=MARKERS[k], ms=3.5, lw=0.8, color=COLOURS[k], label=label
            )
        axes.set_yticks(range(len(part)), [name for name, _ in part], fontsize=8)
        axes.set(ylim=(len(part), -1), xlabel="rejection rate, with its 95% interval", title=title)
        axes.axvline(ALPHA, color="grey", lw=0.8)
    panels[0].set_xlim(-0.002, 0.15)
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    figure.savefig(pages.DOCS / "images" / "evidence.png", dpi=90)


def split_figure(table: Table) -> None:
    from matplotlib.figure import Figure

    rows = list(table.values())
    tests = list(dict.fromkeys(row.facts["test"] for row in rows))
    sizes = sorted({row.facts["n"] for row in rows})
    figure = Figure(figsize=(10, 5), layout="constrained")
    panels = figure.subplots(2, len(tests), squeeze=False, sharex=True, sharey="row")
    for alternative, line in zip((False, True), panels, strict=True):
        for test, axes in zip(tests, line, strict=True):
            part = [
                r for r in rows if (r.facts["test"], r.facts["alternative"]) == (test, alternative)
            ]
            for k, power in enumerate(rows[0].cells):
                found = [row.cells[power].rate for row in part]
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
            axes.set_xticks(sizes, list(map(str, sizes)))
            axes.minorticks_off()
        line[0].set_ylabel(f"rejection rate, {'alternative' if alternative else 'null'}")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(pages.DOCS / "images" / "split.png", dpi=90)
