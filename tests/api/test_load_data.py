from importlib import resources

import pytest

import pymc_credal as pc
from pymc_credal.api.load_data import NAMES

FOLDER = resources.files("pymc_credal") / "data"


def test_each_file_is_offered_whole_and_with_its_source():
    assert {f"{name}.csv" for name in NAMES} | {"README.md"} == {f.name for f in FOLDER.iterdir()}
    for name in NAMES:
        assert pc.load_data(name).notna().all(axis=None)
        assert f"`{name}.csv`" in (FOLDER / "README.md").read_text("utf-8")


def test_an_unknown_name_is_told_the_known_ones():
    with pytest.raises(pc.InputError, match=r"name.*oxboys"):
        pc.load_data("../README")
