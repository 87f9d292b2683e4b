"""Imports run one way, and importing the package is light."""

import ast
import subprocess
import sys
from pathlib import Path

import pymc_credal

ROOT = Path(pymc_credal.__file__).parent
LEAVES = ["errors", "limits", "progress", "wording"]
#: Each part may import only from those before it.
LAYERS = [
    *LEAVES,
    "backend",
    "faults",
    "adapters",
    "diagnostics",
    "results",
    "api",
    "reporting",
    "cli",
]
JOBS = {"samples", "models", "nodes", "forecasts"}
BY_JOB = ("backend", "adapters", "diagnostics")
#: Regression calibration is a model check, a node check uses its views, and a model check shows
#: its raw values as the tests of samples do. Its estimates read its draws.
CROSSINGS = {
    ("backend", "forecasts", "models"),
    ("backend", "nodes", "models"),
    ("adapters", "forecasts", "models"),
    ("diagnostics", "forecasts", "models"),
    ("diagnostics", "nodes", "models"),
    ("diagnostics", "models", "samples"),
    ("backend", "estimates", "models"),
}


def imports():
    """Every (importing module, imported name) as tuples of parts, those in functions included."""
    for path in sorted(ROOT.rglob("*.py")):
        module = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((module, (*alias.name.split("."),)) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ((module, (*node.module.split("."), a.name)) for a in node.names)


def own_imports():
    return [
        (module, name[1:])
        for module, name in imports()
        if name[0] == "pymc_credal" and module[0] not in ("__init__", "__main__")
    ]


def job(parts):
    return parts[1] if len(parts) > 1 and (ROOT / parts[0] / parts[1]).is_dir() else None


def test_no_layer_imports_a_later_one():
    pairs = {(module[0], name[0]) for module, name in own_imports()}
    assert ("adapters", "backend") in pairs
    assert {(a, b) for a, b in pairs if LAYERS.index(b) > LAYERS.index(a)} == set()


def test_a_job_is_imported_neither_by_its_layer_nor_by_another_job():
    crossings = {
        (module[0], job(module), job(name))
        for module, name in own_imports()
        if module[0] == name[0] in BY_JOB and job(name) not in (None, job(module))
    }
    assert crossings == CROSSINGS


def test_each_job_has_the_same_name_in_every_layer():
    for layer in BY_JOB:
        folders = {path.parent.name for path in (ROOT / layer).glob("*/__init__.py")}
        assert folders - {"estimates"} == JOBS  # They are a part of the model check's result.


def test_the_backend_and_the_leaves_know_no_labelled_containers():
    packages = {name[0] for module, name in imports() if module[0] in {"backend", *LEAVES}}
    assert "numpy" in packages
    assert not {name for name in packages if name.startswith("arviz")}
    assert not packages & {"xarray", "pandas", "pymc"}


def test_the_tests_folders_mirror_the_packages():
    tests = Path(__file__).parent
    folders = {path.parent.relative_to(tests) for path in tests.rglob("test_*.py")}
    assert [folder for folder in folders if not (ROOT / folder).is_dir()] == []
    assert set(LAYERS) - set(LEAVES) <= {part for folder in folders for part in folder.parts[:1]}


def test_importing_the_package_loads_no_sampler_plotting_library_or_dask():
    code = "import sys, pymc_credal; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT.parent, text=True
    ).split()
    assert "pymc_credal" in loaded
    heavy = {"pymc", "pytensor", "matplotlib", "plotly", "bokeh", "dask", "distributed", "numba"}
    assert [name for name in loaded if name in heavy or name.startswith("arviz")] == []


def test_later_layers_enter_a_job_of_the_adapters_through_its_read_module():
    entries = {
        name[2]
        for module, name in own_imports()
        if name[0] == "adapters" and job(name) and module[:2] != name[:2]
    }
    assert entries == {"read"}
