"""How a `CredalSet` shows itself."""

import html
from collections.abc import Mapping

from pymc_credal.adapters.samples.read import LabelledSample
from pymc_credal.errors import listing

_SHOWN = 20


def set_text(vertices: Mapping[str, LabelledSample]) -> str:
    """A title, then a line for each of the first vertices."""
    rows = _rows(vertices)
    width = max(len(name) for name, _ in rows)
    return "\n".join([_title(vertices), *(f"  {name:<{width}}  {size}" for name, size in rows)])


def set_html(vertices: Mapping[str, LabelledSample]) -> str:
    """The same as a table, in which names stay text."""
    rows = (f"<tr><th>{html.escape(n)}</th><td>{size}</td></tr>" for n, size in _rows(vertices))
    return f"<div><p>{html.escape(_title(vertices))}</p><table>{''.join(rows)}</table></div>"


def _title(vertices: Mapping[str, LabelledSample]) -> str:
    samples = list(vertices.values())
    columns = next((sample for sample in samples if sample.names), samples[0]).columns
    return (
        f"CredalSet of {len(samples):,} {'vertex' if len(samples) == 1 else 'vertices'}, with "
        f"{_count(len(columns), 'column')}: {listing(columns, 6)}"
    )


def _rows(vertices: Mapping[str, LabelledSample]) -> list[tuple[str, str]]:
    rows = [(name, _size(vertices[name])) for name in list(vertices)[:_SHOWN]]
    if len(vertices) > _SHOWN:
        rows.append(("...", f"and {len(vertices) - _SHOWN:,} more"))
    return rows


def _size(sample: LabelledSample) -> str:
    if (steps := sample.steps) is None:
        return _count(len(sample), "point")
    text = f"{_count(len(steps.size), 'draw')} in {_count(len(set(steps.chain)), 'chain')}"
    if len(sample) > len(steps.size):
        text += f", {_count(len(sample), 'point')}"
    return text if sample.weights is None else f"{text}, weighted"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
