"""Every kind of fault. The model check and the node check both read this list."""

from pymc_credal.backend.records import ViewKind
from pymc_credal.faults import counts, dependence, interactions, mean, shape, spread
from pymc_credal.faults.record import Fault
from pymc_credal.faults.symptoms import BETWEEN_OUTCOMES

FAULTS = tuple(
    record
    for module in (mean, interactions, spread, shape, counts, dependence)
    for record in vars(module).values()
    if isinstance(record, Fault)
)
VIEW_KINDS = (*(kind for fault in FAULTS for kind in fault.views), *BETWEEN_OUTCOMES)
_BY_VIEW = {(kind.aspect, kind.along): fault for fault in FAULTS for kind in fault.views}


def fault_of(kind: ViewKind) -> Fault | None:
    """None for a view that has a symptom and no mend."""
    return _BY_VIEW.get((kind.aspect, kind.along))
