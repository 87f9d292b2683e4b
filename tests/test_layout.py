"""Imports run one way, and importing the package is light."""

import ast
import subprocess
import sys
from pathlib import Path

import pymc_credal

ROOT = Path(pymc_credal.__file__).parent
LEAVES = {"errors", "limits", "progress"}
LAYERS = {**dict.fromkeys(LEAVES, 0), "backend": 1, "adapters": 2, "reporting": 4, "cli": 5}
TOP_LEVEL = 3


def imports():
    """Every (importing part, imported dotted name), those inside functions included."""
    for path in sorted(ROOT.rglob("*.py")):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)


def test_no_layer_imports_one_above_it():
    own = [
        (part, name.split(".")[1]) for part, name in imports() if name.startswith("pymc_credal.")
    ]
    assert ("adapters", "backend") in own
    upward = {
        (part, target)
        for part, target in own
        if part not in ("__init__", "__main__")
        and LAYERS.get(target, TOP_LEVEL) > LAYERS.get(part, TOP_LEVEL)
    }
    assert upward == set()


def test_the_backend_and_the_leaves_know_no_labelled_containers():
    packages = {name.split(".")[0] for part, name in imports() if part in {"backend", *LEAVES}}
    assert "numpy" in packages
    assert not {name for name in packages if name.startswith("arviz")}
    assert not packages & {"xarray", "pandas", "pymc"}


def test_importing_the_package_loads_no_sampler_plotting_library_or_dask():
    code = "import sys, pymc_credal; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], cwd=ROOT.parent, text=True
    ).split()
    assert "pymc_credal" in loaded
    heavy = {"pymc", "pytensor", "matplotlib", "plotly", "bokeh", "dask", "distributed", "numba"}
    assert [name for name in loaded if name in heavy or name.startswith("arviz")] == []
