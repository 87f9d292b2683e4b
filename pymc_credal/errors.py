"""The package's errors and warnings."""

import importlib
import sys
import warnings
from types import FrameType, ModuleType
from typing import Any


class CredalError(Exception):
    """Base class of every error that the package raises."""


class InputError(CredalError, ValueError):
    """An argument cannot be used. The message names it, the cause and the way out."""


class TooSmallError(InputError):
    """A sample is too small to test. Under ``by=`` this marks one group and spares the rest."""


class ShapeError(InputError):
    """Two arguments do not have the same number of rows."""


class SolverError(CredalError, RuntimeError):
    """A computation failed its own check, so no p-value is given."""


class CredalWarning(UserWarning):
    """A result stands, but there is a reason to doubt it."""


def warn(message: str) -> None:
    """Issue a `CredalWarning` that points at the user's line."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pymc_credal."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, CredalWarning, stacklevel=level)


def require(module: str, purpose: str, install: str) -> ModuleType:
    """Import an optional module, or raise with the line that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise CredalError(f"{purpose} needs {module}. Install it: pip install {install}") from error


def listing(names: Any, limit: int = 12) -> str:
    """Names joined for an error message."""
    texts = [str(name) for name in names]
    more = f", and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more if texts else "nothing"
