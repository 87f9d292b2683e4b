"""The findings of the four tests."""

from collections.abc import Sequence

from pymc_credal.adapters.samples.read import MISSING
from pymc_credal.backend.records import Variables
from pymc_credal.backend.samples.records import Columns
from pymc_credal.diagnostics.curves import unique_names
from pymc_credal.diagnostics.findings import Finding, finding_variables
from pymc_credal.diagnostics.samples.columns import ColumnFault
from pymc_credal.wording import percent, told_apart

NEAREST = "'s nearest mixture"
#: What is said of each aspect, when the tested side has less of its measure and when it has more.
DIFFERENCES = {
    "location": ("is lower", "is higher"),
    "spread": ("varies less", "varies more"),
    "shape": ("has another shape",) * 2,
    "dependence": ("is more negative", "is more positive"),
}


def sample_findings(
    faults: Sequence[ColumnFault], columns: Columns, sides: Sequence[tuple[str, str]]
) -> Variables:
    """`sides` name what each comparison tests, and what it tests that against."""
    variables = columns.variables()
    names = [" and ".join(variables[place] for place in fault.columns) for fault in faults]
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


def _sentence(fault: ColumnFault, columns: Columns, tested: str, other: str) -> str:
    # A pair is of two columns; anything else is of the variable that its column stands for.
    known = columns.names if fault.aspect == "dependence" else columns.variables()
    names = [known[place] for place in fault.columns]
    subject = " and ".join(f"column {name}" if name.isdecimal() else name for name in names)
    if fault.aspect == "dependence":
        subject = f"The dependence of {subject}"
    elif names[0].isdecimal():
        subject = subject.capitalize() if len(set(known)) > 1 else "The value"
    return f"{subject} {_claim(fault, tested, other)} (p = {fault.p_value:.2g})."


def _claim(fault: ColumnFault, tested: str, other: str) -> str:
    is_more, places = fault.observed > fault.expected, f"in {tested} than in {other}"
    if fault.aspect == "far values":
        # The counts are those of whole sides, and not of a mixture.
        rest = other.removesuffix(NEAREST).replace("nearest mixture", "vertices")
        return (
            f"has far values {fault.measure}: {fault.observed:,.0f} in "
            f"{tested.removesuffix(NEAREST)}, against {fault.expected:,.0f} in {rest}"
        )
    if fault.aspect == "link":
        return (
            f"is linked otherwise to the other columns {places}: from them, a rule that is learned "
            f"on the latter tells it with a {fault.measure} of {fault.observed:.0%}, against "
            f"{fault.expected:.0%}"
        )
    if fault.aspect in ("share", "missing"):
        value = "missing" if fault.measure in ("", MISSING) else fault.measure
        shares = f"{percent(fault.observed)} of rows, against {percent(fault.expected)}"
        return f"is {value} {'more' if is_more else 'less'} often {places}: {shares}"
    observed, expected = told_apart(fault.observed, fault.expected)
    difference = DIFFERENCES[fault.aspect][int(is_more)]
    return f"{difference} {places}: the {fault.measure} is {observed}, against {expected}"
