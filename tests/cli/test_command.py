import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_credal as pc
from pymc_credal.adapters import chunks
from pymc_credal.cli import command, demo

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


@pytest.mark.parametrize("flag", ["--save", "--report"])
def test_a_forgotten_output_name_does_not_destroy_a_fit(flag, fit_path, tmp_path, capsys):
    (path := tmp_path / "first.nc").write_bytes(fit_path("newcomb_normal").read_bytes())
    assert command.main(["check", flag, str(path), str(fit_path("newcomb_student"))]) == 2
    assert "is no result or report" in capsys.readouterr().err
    assert path.read_bytes() == fit_path("newcomb_normal").read_bytes()


@pytest.mark.parametrize("lazy_bytes", [2**28, 1000], ids=["loaded", "through Dask"])
def test_a_truncated_zarr_chunk_is_bad_input(load_fit, tmp_path, capsys, monkeypatch, lazy_bytes):
    monkeypatch.setattr(chunks, "LAZY_BYTES", lazy_bytes)
    fit = load_fit("newcomb_normal").map_over_datasets(xr.Dataset.drop_encoding)
    fit.to_zarr(store := tmp_path / "fit.zarr", consolidated=False)
    chunk = next(p for p in (store / "posterior_predictive/passage/c").rglob("*") if p.is_file())
    chunk.write_bytes(chunk.read_bytes()[:100])
    assert command.main(["check", str(store), *FEW]) == 2
    assert '"passage" of posterior_predictive, cannot be read' in capsys.readouterr().err
    with pytest.raises(pc.InputError, match="cannot be read"):
        pc.CredalSet.from_draws(store, group="posterior_predictive").expectation()


@pytest.mark.parametrize(
    ("labels", "typed", "matches"),
    [
        (range(20), [str(row) for row in range(20)], True),
        (None, [str(row) for row in range(20)], True),
        (range(20), [f"{row:03}" for row in range(20)], True),
        ([f"1.{row}" for row in range(20)], [f"1.{row}" for row in range(20)], True),
        ([str(row) for row in range(20)], [str(row) for row in range(20)], True),
        (pd.date_range("2020", periods=20), [f"2020-01-{day:02}" for day in range(1, 21)], True),
        (range(20), [str(row + 1) for row in range(20)], False),
        (None, [f"id{row}" for row in range(20)], False),
        (range(20), ["0", *(str(row) for row in range(19))], False),
    ],
)
def test_index_is_matched_to_the_fits_labels_or_refused(labels, typed, matches, tmp_path, capsys):
    y, *draws = np.random.default_rng(0).normal(np.arange(20), 1, (41, 20))
    coords = {} if labels is None else {"y_dim_0": labels}
    group = xr.Dataset({"y": (("draw", "y_dim_0"), draws)}, coords)
    xr.DataTree.from_dict({"predictions": group}).to_netcdf(fit := tmp_path / "fit.nc")
    pd.DataFrame({"id": typed, "y": y})[::-1].to_csv(data := tmp_path / "data.csv", index=False)
    options = "--group=predictions", f"--data={data}", "--observed=y", "--index=id", "--json"
    status, (out, err) = command.main(["check", str(fit), *FEW, *options]), capsys.readouterr()
    if matches:
        right = pc.check_model(fit, group="predictions", observed=y, n_resamples=99, random_seed=1)
        assert json.loads(out)["tests"][0]["p_value"] == right.p_value
    else:
        assert (status, "do not match" in err) == (2, True)


def test_the_demo_checks_its_models_and_writes_a_report(load_fit, monkeypatch, capsys, tmp_path):
    # Stored fits of the same data stand in for the sampler, which takes half a minute to compile.
    names = iter(["newcomb_normal", "newcomb_student", "mcycle_linear", "oxboys_intercepts"])
    renamed = {"a0": "mean", "a": "level", "b0": "growth", "q": "spurt", "ta": "tau", "s": "sigma"}

    def sample(model):
        fit = load_fit(next(names))
        if "level" in model.named_vars_to_dims:
            fit["posterior"] = fit["posterior"].to_dataset().rename(renamed)
        (variable,) = model.observed_RVs
        data = model.rvs_to_values[variable].data
        np.testing.assert_allclose(data, fit["observed_data"][variable.name], rtol=1e-6)
        return fit

    written = {}
    monkeypatch.setattr(demo, "_sample", sample)
    monkeypatch.setattr(command, "report", lambda results, path: written.update({path: results}))
    monkeypatch.chdir(tmp_path)
    assert command.main(["demo"]) == 0
    assert pc.summary(written["credal-demo.html"])["reject"].tolist() == [True, False, True, True]
    printed = capsys.readouterr().out
    assert "1. Missed curve along times" in printed
    assert "1. Slopes along age differ by boy" in printed


def test_the_command_loads_nothing_heavy_to_start():
    heavy = "arviz", "pymc.", "dask", "matplotlib", "rich", "scipy.stats"
    code = f"import sys, pymc_credal.cli; print([m for m in sys.modules if m.startswith({heavy})])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.fixture
def with_table(tmp_path, capsys):
    """Check 60 held-out rows beside a table whose column x repeats some cells."""
    y, *draws = np.random.default_rng(0).normal(size=(101, 60))
    groups = {
        "predictions": xr.Dataset({"y": (("chain", "draw", "obs"), [draws])}),
        "observed_data": xr.Dataset({"y": ("obs", y)}),
    }
    xr.DataTree.from_dict(groups).to_netcdf(fit := tmp_path / "fit.nc")

    def check(cells, options, n_rows=60):
        table = pd.DataFrame({"x": np.resize(cells, n_rows), "y": np.resize(y, n_rows)})
        table.to_csv(data := tmp_path / "data.csv", index=False)
        fixed = f"--data={data}", "--group=predictions", "--observed=y", "--json", *FEW
        status = command.main(["check", str(fit), *fixed, *options.split()])
        out, error = capsys.readouterr()
        return json.loads(out) if status == 0 else error

    return check


@pytest.mark.parametrize("cells", [["1", "2", "3"], ["Jan 2020", "Feb 2020", "Mar 2020"]])
def test_declared_labels_are_levels_whatever_they_spell(with_table, cells):
    def p_value(*arguments):
        return with_table(*arguments)["tests"][0]["p_value"]

    levels = p_value(sorted(cells, key=cells.index), "--given x --labels x")
    assert levels == p_value([f"site {cell}" for cell in cells], "--given x")
    assert levels != p_value(cells, "--given x")
    assert "not used" in with_table(cells, "--labels x")


@pytest.mark.parametrize("cells", [["yes", "No", "no"], ["T", "F", "F"]])
def test_words_for_true_and_false_say_which_rows_are_censored(with_table, cells):
    assert with_table(cells, "--censored x") == with_table([1, 0, 0], "--censored x")


def test_extra_rows_are_named_as_the_cause(with_table):
    assert "extra rows" in with_table([1, 2, 3], "--given x", n_rows=61)
