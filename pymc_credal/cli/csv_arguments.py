"""The columns of --data as arguments of `check_model`."""

import argparse
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pymc_credal.adapters.labels import KEY
from pymc_credal.cli.csv_columns import read_columns
from pymc_credal.errors import InputError


@dataclass(frozen=True, order=True)
class _Level:
    """A label that is not text, so that it is never read as the date that it spells."""

    label: Any

    def __str__(self) -> str:
        return str(self.label)


def table_arguments(options: argparse.Namespace, settings: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `check_model` whose values are columns of --data."""
    if options.data is None:
        if options.observed or options.index or options.labels:
            raise InputError("--observed, --index and --labels name columns. Add --data CSV.")
        return {}
    given, by, censored = settings.get("given", []), settings.get("by"), settings.get("censored")
    measured = [name for name in (options.observed, *given, censored) if name]
    if not measured and not by:
        raise InputError("--data is not used. Name its columns with --observed, --given or --by.")
    grouping = [name for name in (by, options.index) if name]
    for name in (name for name in options.labels if name not in (*measured, *grouping)):
        raise InputError(f'--labels has "{name}", which is not used. Name it in --given too.')
    undeclared = [name for name in measured if name not in options.labels]
    values, labels = read_columns(
        options.data, undeclared, [*grouping, *options.labels], options.observed
    )
    values |= {name: labels[name].astype("category") for name in options.labels}
    levels = {name: labels[name].map(_Level, "ignore") for name in options.labels}

    def rows(column: pd.Series) -> Any:
        if not options.index:
            return column.array if column.dtype == "category" else column.to_numpy()
        return column.set_axis(pd.Index(labels[options.index], name=KEY))

    found = {"given": {name: rows((values | levels)[name]) for name in given}} if given else {}
    found |= {"by": {by: rows(labels[by])}} if by else {}
    found |= {"censored": {censored: rows(values[censored])}} if censored else {}
    return found | ({"observed": rows(values[options.observed])} if options.observed else {})
