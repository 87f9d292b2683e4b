"""A finding, as every job reports it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from pymc_credal.backend.records import Variables


@dataclass(frozen=True)
class Finding:
    """A fault that a test has shown, or one that it looked for and has not shown."""

    label: str  # unique within a result
    text: str
    observed: float  # the number that measures the fault
    lower: float  # of the range in which the null expects that number
    upper: float
    direction: int  # 1 if the number is high, -1 if it is low, 0 if it is neither
    p_value: float
    unseen: str = ""  # in words, how large a fault could have been missed, if that can be told
    picture: str = ""  # the name of the picture that shows it, if there is one
    gain: float = np.nan  # in elpd, that its mend would bring


def finding_variables(findings: Sequence[Finding]) -> Variables:
    """The labels as "finding", and each other field as "finding_<field>"."""
    variables: Variables = {}
    for field in fields(Finding):
        name = "finding" if field.name == "label" else f"finding_{field.name}"
        values = [getattr(finding, field.name) for finding in findings]
        variables[name] = ("finding",), np.array(values, field.type)  # typed even if empty
    return variables
