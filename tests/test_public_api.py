"""Released names, signatures, flags and result variables. Add to these; never change them."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest

import pymc_credal as pc
from pymc_credal.cli import main

PINNED = json.loads((Path(__file__).parent / "public_api.json").read_text("utf-8"))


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
        "calibration": pc.calibration_test(chances, np.arange(40) % 3, **quiet),
    }


def variables():
    return {
        kind: {str(name): " ".join(v.dims) for name, v in result.dataset.variables.items()}
        for kind, result in results().items()
    }


def test_the_public_names_and_signatures_are_the_released_ones():
    assert surface() == PINNED["signatures"]


def test_results_keep_their_released_variables():
    for kind, found in variables().items():
        assert PINNED["variables"][kind].items() <= found.items()


@pytest.mark.parametrize("command", ["check", "demo"])
def test_the_command_keeps_its_released_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(PINNED["flags"][command]) <= set(re.findall("--[a-z-]+", capsys.readouterr().out))
