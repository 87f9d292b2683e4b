"""The findings of the four tests."""

from collections.abc import Sequence

import numpy as np

from pymc_credal.backend.records import Variables
from pymc_credal.diagnostics.curves import unique_names
from pymc_credal.diagnostics.samples.columns import ColumnFault

#: What is said of each aspect, when the tested side has less of its measure and when it has more.
DIFFERENCES = {
    "location": ("is lower", "is higher"),
    "spread": ("varies less", "varies more"),
    "shape": ("has another shape",) * 2,
    "dependence": ("is more negative", "is more positive"),
}


def sample_findings(
    faults: Sequence[ColumnFault], columns: Sequence[str], sides: Sequence[tuple[str, str]]
) -> Variables:
    """`sides` name what each comparison tests, and what it tests that against."""
    sizes = np.reshape([(f.observed, f.expected, f.p_value) for f in faults], (-1, 3)).T
    names = [" and ".join(columns[place] for place in fault.columns) for fault in faults]
    texts = [_sentence(fault, columns, *sides[fault.comparison]) for fault in faults]
    found = {
        "finding": unique_names(names).astype(str),
        "finding_text": np.array(texts, str),
        "finding_observed": sizes[0],
        "finding_lower": sizes[1],
        "finding_upper": sizes[1],
        "finding_p_value": sizes[2],
        "finding_direction": np.where(sizes[0] > sizes[1], 1, -1),
    }
    return {name: (("finding",), values) for name, values in found.items()}


def _sentence(fault: ColumnFault, columns: Sequence[str], tested: str, other: str) -> str:
    names = [columns[place] for place in fault.columns]
    subject = " and ".join(f"column {name}" if name.isdecimal() else name for name in names)
    if fault.aspect == "dependence":
        subject = f"The dependence of {subject}"
    elif names[0].isdecimal():
        subject = subject.capitalize() if len(columns) > 1 else "The value"
    difference = DIFFERENCES[fault.aspect][int(fault.observed > fault.expected)]
    values = fault.observed, fault.expected
    digits = next((n for n in range(2, 16) if len({f"{v:.{n}g}" for v in values}) > 1), 2) + 1
    return (
        f"{subject} {difference} in {tested} than in {other}: the {fault.measure} is "
        f"{values[0]:.{digits}g}, against {values[1]:.{digits}g} (p = {fault.p_value:.2g})."
    )
