"""Released names, signatures and flags, and the variables and views that the manual shows."""

import inspect
import json
import re
from inspect import Parameter
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import pymc_credal as pc
from pymc_credal.cli import main

PINNED = json.loads((Path(__file__).parent / "public_api.json").read_text("utf-8"))
#: Defaults changed on purpose: (function, argument) -> (the new default, why old programs work).
CHANGED_DEFAULTS: dict[tuple[str, str], tuple[object, str]] = {
    ("check_model", "loo"): (None, "without leaving out, true multilevel models were rejected"),
}
POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


def plain_signature(function):
    signature = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def surface():
    found = {}
    for name in pc.__all__:
        item = getattr(pc, name)
        if inspect.isclass(item) and issubclass(item, Exception):
            found[name] = ", ".join(base.__name__ for base in item.__bases__)
            continue
        found[name] = plain_signature(item)
        for member in vars(item) if inspect.isclass(item) else ():
            if not member.startswith("_"):
                value = getattr(item, member)
                found[f"{name}.{member}"] = (
                    plain_signature(value) if callable(value) else "attribute"
                )
    return found


def parameters(signature):
    """Read a signature back from its text. Its defaults must be literals."""
    return inspect.signature(eval(f"lambda {signature[1:-1]}: None", {})).parameters


def signature_breaks(released, current, new_defaults):
    """How a call that suited the `released` signature could go wrong with the `current` one."""
    old, new = parameters(released), parameters(current)
    for name, before in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif new[name].kind != before.kind:
            yield f"{name} changed kind"
        # By repr, since False == 0 == 0.0.
        elif repr(new[name].default) != repr(new_defaults.get(name, before.default)):
            yield f"{name} changed default"
    for name, added in new.items():
        if name not in old and added.default is Parameter.empty and added.kind not in VARIADIC:
            yield f"{name} is new and required"
    if [name for name in new if name in old] != [name for name in old if name in new]:
        yield "arguments changed order"
    # Positions that were free may be filled, unless *args used to take them.
    taken = [name for name in old if old[name].kind in (*POSITIONAL, Parameter.VAR_POSITIONAL)]
    for name in list(new)[: len(taken)]:
        if name not in old and set(taken) <= set(new):
            yield f"{name} takes a released position"


def breaks(released, current, changed_defaults):
    """All that `current` breaks of `released`. Both describe names as `surface` does."""
    found = []
    for name, before in released.items():
        now = current.get(name)
        if now is None:
            found.append(f"{name}: removed")
        elif before.startswith("(") and now.startswith("("):
            defaults = {
                argument: default
                for (function, argument), (default, _) in changed_defaults.items()
                if function == name
            }
            found += [f"{name}: {what}" for what in signature_breaks(before, now, defaults)]
        elif not set(before.split(", ")) <= set(now.split(", ")):
            found.append(f"{name}: was {before}, and is {now}")
    return found


def node_check(y):
    with pm.Model():
        pm.Normal("y", pm.Normal("mean"), observed=y)
        fit = xr.Dataset({"mean": (("chain", "draw"), np.zeros((1, 20)))})
        return pc.check_nodes(fit, random_seed=0, n_resamples=49)


def results():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 40))
    draws, chances = rng.normal(size=(2, 50, 40)), rng.dirichlet(np.ones(3), (40, 2))
    quiet = {"random_seed": 0, "n_resamples": 49}
    return {
        "specification": pc.specification_test(a, [b, c], **quiet),
        "equality": pc.equality_test([a, b], [b, c], **quiet),
        "model check": pc.check_model(list(draws), observed=a, **quiet),
        "by": pc.check_model(draws[0], observed=a, by={"site": np.arange(40) % 2}, **quiet),
        "node check": node_check(a),
        "calibration": pc.calibration_test(chances, np.arange(40) % 3, **quiet),
        "quantile calibration": pc.calibration_test(
            np.sort(draws.T[:, :3], axis=1).swapaxes(1, 2), a, levels=[0.1, 0.5, 0.9], **quiet
        ),
    }


def variables():
    return {
        kind: {str(name): " ".join(v.dims) for name, v in result.dataset.variables.items()}
        for kind, result in results().items()
    }


def view_labels(load_fit):
    rng = np.random.default_rng(0)
    a, b, _ = rng.normal(size=(3, 40))
    draws, chances = rng.normal(size=(2, 50, 40)), rng.dirichlet(np.ones(3), (40, 2))
    quiet = {"random_seed": 0, "n_resamples": 49}
    penguins = load_fit("penguins_flipper_species")
    known = penguins["constant_data"]
    species = np.array(["Adelie", "Chinstrap", "Gentoo"])[known["species_idx"].values]
    given = {"flipper": known["flipper"].values, "species": species}
    found = {
        "model check": pc.check_model(penguins, given=given, **quiet),
        "vector outcome": pc.check_model(load_fit("odd_mvnormal"), **quiet),
    }
    given = {"age": b, "site": np.array(["north", "south"] * 20)}
    for weights in "constant", "adaptive":
        settings = {"weights": weights, "given": given, **quiet}
        found[f"{weights} classes"] = pc.calibration_test(chances, np.arange(40) % 3, **settings)
    found["constant regression"] = pc.calibration_test(list(draws), a, given=given, **quiet)
    return {
        kind: result.dataset["view_statistic"].dropna("view")["view"].values.tolist()
        for kind, result in found.items()
    }


def test_programs_written_against_the_release_can_still_make_their_calls():
    assert breaks(PINNED["signatures"], surface(), CHANGED_DEFAULTS) == []


RELEASED = "(a, b=1, *, c=False, d='x')"


@pytest.mark.parametrize(
    "current",
    [
        RELEASED,
        "(a, b=1, *, c=False, new=None, d='x')",
        "(a, b=1, new=None, *, c=False, d='x')",
        "(a, b=1, *, c=False, d='x', **more)",
    ],
)
def test_added_names_and_optional_arguments_are_no_break(current):
    assert breaks({"f": RELEASED}, {"f": current, "g": "(x)"}, {}) == []


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        (None, "removed"),
        ("attribute", f"was {RELEASED}, and is attribute"),
        ("(a, b=1, *, c=False)", "d is gone"),
        ("(a, renamed=1, *, c=False, d='x')", "b is gone"),
        ("(a, b=1, *, d='x', c=False)", "arguments changed order"),
        ("(a, new=None, b=1, *, c=False, d='x')", "new takes a released position"),
        ("(a, *, b=1, c=False, d='x')", "b changed kind"),
        ("(a, /, b=1, *, c=False, d='x')", "a changed kind"),
        ("(a, b=2, *, c=False, d='x')", "b changed default"),
        ("(a, b=1, *, c=0, d='x')", "c changed default"),
        ("(a, b, *, c=False, d='x')", "b changed default"),
        ("(a, b=1, *, c=False, d='x', new)", "new is new and required"),
    ],
)
def test_a_removed_or_changed_name_or_argument_is_a_break(current, expected):
    assert breaks({"f": RELEASED}, {"f": current} if current else {}, {}) == [f"f: {expected}"]


def test_swapped_positional_arguments_are_a_break():
    assert breaks({"f": "(a, b)"}, {"f": "(b, a)"}, {}) == ["f: arguments changed order"]


def test_an_exception_may_gain_a_base_but_not_lose_one():
    released = {"Error": "Base, ValueError"}
    assert breaks(released, {"Error": "Base, TypeError, ValueError"}, {}) == []
    assert breaks(released, {"Error": "Base"}, {}) == ["Error: was Base, ValueError, and is Base"]


def test_a_deliberate_change_excuses_only_that_default_of_that_function():
    released, changed = {"f": "(a=False)", "g": "(a=False)"}, {("f", "a"): (None, "A reason.")}
    assert breaks(released, {"f": "(a=None)", "g": "(a=None)"}, changed) == ["g: a changed default"]
    assert breaks(released, {"f": "(a=True)", "g": "(a=False)"}, changed) == [
        "f: a changed default"
    ]


def test_results_keep_their_released_view_labels(load_fit):
    found = view_labels(load_fit)
    lost = {kind: set(labels) - set(found[kind]) for kind, labels in PINNED["views"].items()}
    assert lost == {kind: set() for kind in found}


def test_results_keep_their_released_variables():
    for kind, found in variables().items():
        assert PINNED["variables"][kind].items() <= found.items()


@pytest.mark.parametrize("command", ["check", "demo"])
def test_the_command_keeps_its_released_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(PINNED["flags"][command]) <= set(re.findall("--[a-z-]+", capsys.readouterr().out))
