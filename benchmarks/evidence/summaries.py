"""The few figures that the evidence page and the README quote, from the stored results."""

from collections.abc import Mapping

import numpy as np

from benchmarks import pages
from benchmarks.evidence.presenting import rate_text, target_text
from benchmarks.evidence.store import Table

Tables = Mapping[str, Table]
#: The tables of true nulls, by what they test.
NULLS = {
    "`check_model`": (
        "fit-alarms",
        "fit-level",
        "fit-larger",
        "fit-awkward",
        "found-level",
        "model-level",
    ),
    "`check_nodes`": ("node-level",),
    "The four tests": ("level", "hard", "differences-level", "tables-level"),
    "`calibration_test`": ("calibration-level", "ensembles-level"),
}
OTHER_ARMS = {
    "split",
    "hyppo",
    "LOO-PIT",
    "checkmodel",
    "α = 0.01",
    "another column named",
}
#: The arms of the planted faults, under their headings.
METHODS = {
    "`check_model`": "power",
    "named first": "right finding first",
    "LOO-PIT": "LOO-PIT",
    "checkmodel": "checkmodel",
    "textbook test": "specialist",
}


def publish(tables: Tables) -> None:
    for (page, name), text in blocks(tables).items():
        pages.write_block(page, name, text)


def blocks(tables: Tables) -> dict[tuple[str, str], str]:
    """By page and marker."""
    return {
        ("evidence.md", "levels"): levels(tables),
        ("evidence.md", "faults"): faults(tables),
        ("evidence.md", "missed"): missed(tables),
        ("../README.md", "headlines"): headlines(tables),
    }


def rates(tables: Tables, table: str, arm: str, start: str = "") -> list[float]:
    """Of the rows whose names have this start."""
    rows = (entry for name, entry in tables.get(table, {}).items() if name.startswith(start))
    return [entry.cells[arm].rate.value for entry in rows if arm in entry.cells]


def mean(values: list[float]) -> str:
    return f"{np.mean(values):.2f}" if values else ""


def levels(tables: Tables) -> str:
    lines = []
    for job, names in NULLS.items():
        found = [
            (cell.rate.value, row)
            for name in names
            for row, entry in tables.get(name, {}).items()
            for arm, cell in entry.cells.items()
            if arm not in OTHER_ARMS
        ]
        values = [value for value, _ in found]
        figures = f"{len(found)}", f"{np.median(values):.3f}", f"{max(values):.3f}"
        lines.append([job, *figures, max(found)[1]])
    return pages.table(["Call", "Settings tried", "Median rate", "Highest", "Where"], lines)


def faults(tables: Tables) -> str:
    lines = []
    for name, entry in tables["fit-power"].items():
        cells = (entry.cells.get(arm) for arm in METHODS.values())
        lines.append([name, *(f"{cell.rate.value:.2f}" if cell else "" for cell in cells)])
    lines.append(["**Mean**", *(mean(rates(tables, "fit-power", arm)) for arm in METHODS.values())])
    arms = "check_model", "", "LOO-PIT", "checkmodel", ""
    for name in tables["fit-alarms"]:
        found = (mean(rates(tables, "fit-alarms", arm, name)) for arm in arms)
        lines.append([f"**No fault:** {name}", *found])
    return pages.table(["Fault", *METHODS], lines)


def missed(tables: Tables) -> str:
    lines = [
        [f"`{name}`", f"{row}: {arm}", rate_text(cell), target_text([cell.design])]
        for name, table in tables.items()
        for row, entry in table.items()
        for arm, cell in entry.cells.items()
        if cell.rate.misses(cell.design)
    ]
    return pages.table(["Table", "Scenario", "Measured", "Target"], lines) if lines else "None."


def headlines(tables: Tables) -> str:
    def of(table: str, arm: str, start: str = "") -> str:
        return mean(rates(tables, table, arm, start))

    ours, named, _, _, textbook = (of("fit-power", arm) for arm in METHODS.values())
    credal, fitted = (
        of("estimates-width", f"{kind} covers", "Overdispersed")
        for kind in ("credal interval", "posterior")
    )
    full, split = (of("power", method, "Paper, n = 100") for method in ("full", "split"))
    lines = [
        f"- Over {len(tables['fit-power'])} mild faults, `check_model` has a mean power of {ours}, "
        f"and names the fault first in {named} of its",
        f"  rejections. The textbook test, which is told the fault, has {textbook}; and LOO-PIT, "
        "which sees no covariate,",
        f"  {of('fit-power', 'LOO-PIT')}. With no fault, `check_model` rejects "
        f"{of('fit-alarms', 'check_model')} of the time at α = 0.05.",
        f"- With overdispersed counts, the 95% credal interval covers {credal} of the time, and "
        f"the posterior's {fitted}.",
        f"- On the paper's benchmark with 100 points, the specification test has power {full}, "
        f"against {split} for",
        "  the paper's own method.",
    ]
    return "\n".join(lines)
