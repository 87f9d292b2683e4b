"""The ``pymc-credal`` command."""

import argparse
import json
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import metadata
from typing import Any, NoReturn

import pandas as pd

from pymc_credal.api.check_model import check_model
from pymc_credal.cli.csv_arguments import table_arguments
from pymc_credal.cli.demo import run_demo
from pymc_credal.errors import CredalError, CredalWarning, InputError, ShapeError
from pymc_credal.reporting.estimates import has_estimates
from pymc_credal.reporting.page import report
from pymc_credal.reporting.tables import summary
from pymc_credal.results.files import destination
from pymc_credal.results.result import CredalResult
from pymc_credal.results.words.verdict import verdict_lines

REJECTED, BAD_INPUT, CRASHED = 1, 2, 3
#: Options that go to `check_model` as they are, if they are given.
FORWARDED: dict[str, dict[str, Any]] = {
    "var_names": {
        "nargs": "+",
        "action": "extend",
        "metavar": "NAME",
        "help": "the observed variables to check; DATA=PREDICTIVE pairs two names (default: all)",
    },
    "group": {"help": "posterior_predictive (the default), predictions or prior_predictive"},
    "given": {
        "nargs": "+",
        "action": "extend",
        "metavar": "NAME",
        "help": "covariates to check along: columns of --data, or names in the fit",
    },
    "discover": {
        "action": argparse.BooleanOptionalAction,
        "help": "also check along the covariates that the fits hold (the default), or do not",
    },
    "estimates": {
        "nargs": "+",
        "action": "extend",
        "metavar": "NAME",
        "help": "variables of the posterior, for a table of intervals that allow for the misfit",
    },
    "by": {"metavar": "NAME", "help": "run one test for each value of this covariate"},
    "correction": {"help": "over the groups of --by: holm (the default) or fdr"},
    "loo": {
        "action": argparse.BooleanOptionalAction,
        "help": "insist on leave-one-out predictions, or decline them (default: when possible)",
    },
    "censored": {
        "metavar": "NAME",
        "help": "which rows are censored: true for right-censored, or none, left and right",
    },
    "obs_dims": {"nargs": "+", "metavar": "DIM", "help": "the dimensions that count observations"},
    "sample_dims": {"nargs": "+", "metavar": "DIM", "help": "the dimensions that count draws"},
    "alpha": {"type": float, "help": "the level (default: 0.05)"},
    "n_resamples": {"type": int, "metavar": "N", "help": "replicates (default: 999)"},
    "nan_policy": {"help": "for missing values: raise (the default) or omit"},
    "random_seed": {
        "type": int,
        "metavar": "SEED",
        "help": "default: a new one, which is recorded",
    },
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        options = _parser().parse_args(arguments)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CredalWarning)  # The verdict lists them.
            return int(options.run(options))
    except (CredalError, OSError, MemoryError) as error:
        print("pymc-credal: error:", *(str(error) or "out of memory").split(), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 130
    except Exception:  # Python's own status would be 1, which pipelines read as a rejection.
        traceback.print_exc()
        return CRASHED


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pymc-credal", description="Kernel tests for credal sets of models.")
    parser.add_argument("--version", action="version", version=metadata.version("pymc-credal"))
    commands = parser.add_subparsers(required=True, metavar="{check,demo}")
    check = commands.add_parser(
        "check",
        help="test whether any mixture of saved fits explains the data",
        epilog="Exit status: 0 done, 1 rejected (with --fail-on-reject), 2 bad input, 3 a bug.",
        allow_abbrev=False,
    )
    check.set_defaults(run=_check)
    add = check.add_argument
    add("fits", nargs="+", metavar="FIT", help="a NetCDF file or Zarr store, before the options")
    for name, settings in FORWARDED.items():
        add(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, **settings)
    add("--data", metavar="CSV", help="a table with a header and a row for each observation")
    add("--observed", metavar="COLUMN", help="the column of --data that holds the outcome")
    add("--index", metavar="COLUMN", help="the column of --data that labels the observations")
    add(
        "--labels",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="columns of --data that hold labels, even if they look like numbers or dates",
    )
    add("--report", metavar="HTML", help="write a page with the verdict, tables and plots")
    add("--save", metavar="NC", help="write the result, for pymc_credal.load_result")
    add("--json", action="store_true", help="print JSON instead of the verdict")
    add("--fail-on-reject", action="store_true", help="exit with 1 if any test rejects")
    demo = commands.add_parser("demo", help="sample four small models, and check them")
    demo.add_argument(
        "--report", default="credal-demo.html", metavar="HTML", help="default: %(default)s"
    )
    demo.set_defaults(run=_demo)
    return parser


def _demo(options: argparse.Namespace) -> int:
    destination(options.report, "--report")
    print(f"Report: {report(run_demo(), options.report)}")
    return 0


def _check(options: argparse.Namespace) -> int:
    used = {os.path.realpath(os.path.expanduser(p)) for p in (*options.fits, options.data) if p}
    for flag, path in ("--report", options.report), ("--save", options.save):
        if path is not None:
            if os.path.realpath(os.path.expanduser(path)) in used:
                raise InputError(f'{flag} would overwrite "{path}", which is in use. Name another.')
            used.add(str(destination(path, flag)))
    settings = {name: value for name, value in vars(options).items() if name in FORWARDED}
    if any("=" in name for name in settings.get("var_names", ())):
        pairs = [name.split("=", 1) for name in settings["var_names"]]
        settings["var_names"] = {pair[0]: pair[-1] for pair in pairs}
    settings |= table_arguments(options, settings)
    progressbar = sys.stderr.isatty() and not options.json
    try:
        result = check_model(options.fits, progressbar=progressbar, **settings)
    except ShapeError as error:
        if options.data is None:
            raise
        raise InputError(
            f"{error} --data must have one row for each observation: remove totals, notes and "
            "other extra rows, or add those that it lacks."
        ) from error
    if options.save is not None:
        result.to_netcdf(options.save)
    if options.report is not None:
        report(result, options.report)
    text = _as_json(result) if options.json else repr(result)
    if "estimates" in settings and not options.json:
        table = summary(result, kind="estimate")
        text += f"\n\n{table.to_string(float_format='{:.4g}'.format, na_rep='-')}"
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
    return REJECTED if options.fail_on_reject and result.reject.any() else 0


def _as_json(result: CredalResult) -> str:
    def records(table: pd.DataFrame) -> list[dict[str, Any]]:
        table = table.reset_index().drop(columns="result", errors="ignore")
        rows = table.to_dict("records")
        return [{key: None if pd.isna(v) else v for key, v in row.items()} for row in rows]

    attrs = dict(result.dataset.attrs)
    for name in "sizes", "versions", "notes", "warnings", "method_notes", "remark_groups":
        attrs[name] = json.loads(attrs[name])
    reasons = result.dataset["inconclusive_reason"].values.ravel().tolist()
    document = {
        "reject": bool(result.reject.any()),
        "conclusive": bool(result.conclusive.all()),
        "inconclusive_reasons": list(dict.fromkeys(filter(None, reasons))),
        "findings": records(summary(result, kind="finding")),
        "estimates": records(summary(result, kind="estimate"))
        if has_estimates(result.dataset)
        else [],
        "verdict": "\n".join(verdict_lines(result.dataset)),
        "tests": records(summary(result)),
        "vertices": records(summary(result, kind="vertex")),
        "views": records(summary(result, kind="view")),
        "notes": attrs.pop("notes"),
        "warnings": attrs.pop("warnings"),
        "settings": attrs,
    }
    return json.dumps(document, indent=2, allow_nan=False)
