import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pymc_credal as pc
from pymc_credal.cli import command, demo
from pymc_credal.cli.csv_columns import read_columns

FEW = ["--n-resamples", "99", "--random-seed", "1"]


@pytest.fixture
def run(capsys, fit_path):
    def check(name, *options):
        status = command.main(["check", str(fit_path(name)), *FEW, *map(str, options)])
        return status, *capsys.readouterr()

    return check


def test_only_a_rejection_that_was_asked_to_fail_exits_with_1(run):
    status, out, err = run("newcomb_normal")
    assert (status, out[:21], err) == (0, "Model check: rejected", "")
    assert run("newcomb_normal", "--fail-on-reject")[0] == 1
    assert run("newcomb_student", "--fail-on-reject")[0] == 0


def test_json_and_files_hold_the_result_of_the_same_call(run, fit_path, tmp_path):
    files = "--save", tmp_path / "result.nc", "--report", tmp_path / "report.html"
    document = json.loads(run("newcomb_student", "--json", *files)[1])
    direct = pc.check_model(fit_path("newcomb_student"), n_resamples=99, random_seed=1)
    assert document["tests"][0]["p_value"] == direct.p_value
    assert (document["reject"], document["settings"]["random_seed"]) == (False, 1)
    assert repr(pc.load_result(tmp_path / "result.nc")) == repr(direct) == document["verdict"]
    assert "Model check: not rejected" in (tmp_path / "report.html").read_text("utf-8")


def test_held_out_rows_are_aligned_by_their_index(run, fit_path, tmp_path):
    path = fit_path("penguins_heldout.csv")
    pd.read_csv(path)[::-1].to_csv(tmp_path / "reversed.csv", index=False)
    options = "--group", "predictions", "--observed", "body_mass_g", "--by", "species", "--json"
    plain = run("penguins_flipper", *options, "--data", path)
    labelled = run("penguins_flipper", *options, "--data", tmp_path / "reversed.csv", "--index=obs")
    tests = json.loads(plain[1])["tests"]
    assert [test["group"] for test in tests] == ["Adelie", "Chinstrap", "Gentoo"]
    assert json.loads(labelled[1])["tests"] == tests


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("missing", [], "there is no file"),
        ("README.md", [], "cannot be read"),
        ("newcomb_normal", ["--alpha", "five"], "invalid float"),
        ("newcomb_normal", ["--alpha", "5"], "alpha"),
        ("newcomb_normal", ["--given", "age"], "age"),
        ("newcomb_normal", ["--observed", "y"], "Add --data"),
        ("newcomb_normal", ["--report", "no/such/page.html"], "no folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, name, options, reason):
    status, out, err = run(name, *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert reason in err


def test_an_input_is_never_overwritten(tmp_path, capsys):
    (path := tmp_path / "fit.nc").write_bytes(b"fit")
    assert command.main(["check", str(path), "--save", str(path)]) == 2
    assert "would overwrite" in capsys.readouterr().err


def test_a_crash_does_not_look_like_a_rejection(run, monkeypatch):
    monkeypatch.setattr(command, "check_model", lambda *fits, **options: 1 / 0)
    assert run("newcomb_normal")[0] == 3


@pytest.mark.parametrize(
    "content",
    [b"\xef\xbb\xbfy;g\r\n1.5;a\r\n\r\nNA; b\r\n", "y\tg\n1.5\ta\n\tb\n".encode("utf-16")],
)
def test_spreadsheet_exports_are_read(content, tmp_path):
    (path := tmp_path / "data.csv").write_bytes(content)
    table = read_columns(str(path), ["y", "g"], None)
    np.testing.assert_array_equal(table["y"], [1.5, np.nan])
    assert table["g"].tolist() == ["a", "b"]


@pytest.mark.parametrize("rows", ["1,5;a", "3.750;a", "$12;a", "01/02/2024;a", "?;a\n2;a", "1;a;b"])
def test_doubtful_values_are_refused_with_their_line(rows, tmp_path):
    (path := tmp_path / "data.csv").write_text(f"y;g\n{rows}\n")
    with pytest.raises(pc.InputError, match="line 2"):
        read_columns(str(path), ["y"], None)


def test_two_spellings_of_a_label_do_not_become_two_groups(tmp_path):
    (path := tmp_path / "data.csv").write_text("g\nAdelie\nADELIE\n")
    with pytest.raises(pc.InputError, match='line 3: "ADELIE" and "Adelie"'):
        read_columns(str(path), ["g"], None)


def test_the_demo_checks_its_models_and_writes_a_report(load_fit, monkeypatch, capsys, tmp_path):
    # Stored fits of the same data stand in for the sampler, which takes half a minute to compile.
    names = iter(["newcomb_normal", "newcomb_student", "mcycle_linear"])

    def sample(model):
        fit = load_fit(next(names))
        (variable,) = model.observed_RVs
        data = model.rvs_to_values[variable].data
        np.testing.assert_allclose(data, fit["observed_data"][variable.name])
        return fit

    written = {}
    monkeypatch.setattr(demo, "_sample", sample)
    monkeypatch.setattr(command, "report", lambda results, path: written.update({path: results}))
    monkeypatch.chdir(tmp_path)
    assert command.main(["demo"]) == 0
    assert pc.summary(written["credal-demo.html"])["reject"].tolist() == [True, False, True]
    assert "Seen in: mean by times" in capsys.readouterr().out


def test_the_command_loads_nothing_heavy_to_start():
    heavy = "arviz", "pymc.", "dask", "matplotlib", "rich", "scipy.stats"
    code = f"import sys, pymc_credal.cli; print([m for m in sys.modules if m.startswith({heavy})])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
