"""Check the options that all tests share, and the names that arguments give."""

import math
import secrets
from collections import Counter
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from pymc_credal import limits
from pymc_credal.backend.kernels import Kernel, KernelFunction
from pymc_credal.backend.options import Options
from pymc_credal.errors import InputError

Seed: TypeAlias = int | np.random.Generator | None
KernelLike: TypeAlias = str | Kernel | KernelFunction


def make_options(
    *,
    alpha: float,
    n_resamples: int,
    random_seed: Seed,
    progressbar: bool,
    tolerance: float = 0.0,
    kernel: KernelLike = "gaussian",
    standardize: bool = True,
    split_power: float = 2 / 3,
    independent: bool | None = None,
) -> Options:
    _check(_is_number(alpha) and 0 < alpha < 1, "alpha", alpha, "a number between 0 and 1")
    check_count(
        "n_resamples", n_resamples, max(math.ceil(1 / alpha - 1 - 1e-9), 19), f" at alpha={alpha:g}"
    )
    limits.check_limit(n_resamples, limits.MAX_RESAMPLES, "n_resamples", "Use fewer.")
    in_range = _is_number(tolerance) and 0 <= tolerance < math.inf
    _check(in_range, "tolerance", tolerance, "a distance of 0 or more")
    in_range = _is_number(split_power) and 0 < split_power <= 1
    _check(in_range, "split_power", split_power, "above 0 and at most 1")
    for name, flag in ("standardize", standardize), ("progressbar", progressbar):
        check_flag(name, flag)
    is_choice = independent is None or isinstance(independent, bool | np.bool_)
    _check(is_choice, "independent", independent, "True, False or None")
    return Options(
        seed=resolve_seed(random_seed),
        alpha=float(alpha),
        n_resamples=int(n_resamples),
        tolerance=float(tolerance),
        kernel=kernel if isinstance(kernel, Kernel) else Kernel(kernel),
        standardize=bool(standardize),
        split_power=float(split_power),
        independent=None if independent is None else bool(independent),
        progressbar=bool(progressbar),
    )


def independence_setting(independent: bool | None, unit: Any) -> dict[str, int]:
    """What a result records of ``independent=``."""
    if independent and unit is not None:
        raise InputError("independent=True denies the dependence that unit= declares. Drop one.")
    return {} if independent is None else {"independent": int(independent)}


def resolve_seed(seed: Seed) -> int:
    """An integer that repeats the run, whatever was given."""
    if seed is None:
        return secrets.randbits(31)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**31))
    usable = _is_number(seed) and isinstance(seed, Integral) and 0 <= seed < 2**63
    _check(usable, "random_seed", seed, "an integer from 0 to 2**63 - 1, a NumPy Generator or None")
    return int(seed)


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    wanted = " or ".join(f'"{choice}"' for choice in choices)
    _check(isinstance(value, str) and value in choices, name, value, wanted)


def check_count(name: str, value: Any, minimum: int, reason: str = "") -> None:
    usable = _is_number(value) and isinstance(value, Integral) and int(value) >= minimum
    _check(usable, name, value, f"an integer of at least {minimum}{reason}")


def check_flag(name: str, value: Any) -> None:
    _check(isinstance(value, bool | np.bool_), name, value, "True or False")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _check(holds: bool, name: str, value: Any, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name}={value!r:.60} cannot be used. It must be {wanted}.")


def check_nan_policy(nan_policy: str) -> None:
    check_choice("nan_policy", nan_policy, ("raise", "omit"))


def repeated(names: Iterable[str]) -> str | None:
    """The first name that occurs more than once."""
    return next((name for name, count in Counter(names).items() if count > 1), None)


def as_names(names: Any) -> tuple[str, ...]:
    """One name, or an iterable of names, as a tuple."""
    if isinstance(names, str) or not hasattr(names, "__iter__"):
        return (str(names),)
    return tuple(str(name) for name in names)


def vertex_names(keys: Collection[Any], argument: str) -> list[str]:
    """The keys as text, which must leave them distinct."""
    names = [str(key) for key in keys]
    if (twice := repeated(names)) is not None:
        raise InputError(f'Two names in {argument} both read "{twice}" as text. Rename one.')
    return names
