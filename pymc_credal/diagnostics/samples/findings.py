"""The findings of the four tests."""

from collections.abc import Sequence

from pymc_credal.backend.records import Variables
from pymc_credal.diagnostics.curves import unique_names
from pymc_credal.diagnostics.findings import Finding, finding_variables
from pymc_credal.diagnostics.samples.columns import ColumnFault
from pymc_credal.wording import told_apart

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
    names = [" and ".join(columns[place] for place in fault.columns) for fault in faults]
    findings = [
        Finding(
            label=label,
            text=_sentence(fault, columns, *sides[fault.comparison]),
            observed=fault.observed,
            lower=fault.expected,
            upper=fault.expected,
            direction=1 if fault.observed > fault.expected else -1,
            p_value=fault.p_value,
        )
        for label, fault in zip(unique_names(names), faults, strict=True)
    ]
    return finding_variables(findings)


def _sentence(fault: ColumnFault, columns: Sequence[str], tested: str, other: str) -> str:
    names = [columns[place] for place in fault.columns]
    subject = " and ".join(f"column {name}" if name.isdecimal() else name for name in names)
    if fault.aspect == "dependence":
        subject = f"The dependence of {subject}"
    elif names[0].isdecimal():
        subject = subject.capitalize() if len(columns) > 1 else "The value"
    difference = DIFFERENCES[fault.aspect][int(fault.observed > fault.expected)]
    observed, expected = told_apart(fault.observed, fault.expected)
    return (
        f"{subject} {difference} in {tested} than in {other}: the {fault.measure} is "
        f"{observed}, against {expected} (p = {fault.p_value:.2g})."
    )
