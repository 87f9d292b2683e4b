"""`CredalSet`: the convex hull of distributions that are each known through a sample."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

import xarray as xr

from pymc_credal.adapters.arguments import as_names, repeated
from pymc_credal.adapters.containers import is_named_collection
from pymc_credal.adapters.samples.read import (
    LabelledSample,
    Selection,
    column_orders,
    read_draws,
    read_power_scaled,
    read_sample,
    read_vertices,
    refuse_probabilities,
    split_frame,
)
from pymc_credal.diagnostics.samples.bounds import Bounds
from pymc_credal.errors import InputError, listing, warn
from pymc_credal.limits import MIN_POINTS, check_minimum
from pymc_credal.results.set_text import set_html, set_text


class CredalSet:
    """All mixtures of some distributions, the vertices, each known through a sample.

    Parameters
    ----------
    samples : dict or list of samples
        Each is an (n,) or (n, d) array, a Series, a DataFrame, a DataArray or a Dataset. Sizes
        may differ; columns are matched by name. Objects with a ``draw`` dimension are MCMC
        draws. A list's vertices are named "0", "1", ...
        Arrays are not copied, so leave them unchanged while the set is in use.

    Examples
    --------
    >>> import pymc_credal as pc
    >>> sites = pc.CredalSet({"north": [1, 2, 3, 4, 5], "south": [2, 4, 6, 8, 10, 12]})
    >>> sites
    CredalSet of 2 vertices, with 1 column: x
      north  5 points
      south  6 points
    >>> sites["south"].sizes
    {'south': 6}
    """

    __slots__ = ("_vertices",)
    _vertices: dict[str, LabelledSample]

    def __init__(self, samples: Any) -> None:
        self._vertices = _checked(as_vertices(samples, "samples"))
        refuse_probabilities(self._vertices.values(), "samples")

    @classmethod
    def _of(cls, vertices: dict[str, LabelledSample]) -> "CredalSet":
        made = cls.__new__(cls)
        made._vertices = _checked(vertices)
        return made

    @classmethod
    def from_frame(
        cls, frame: Any, by: str, columns: str | Sequence[str] | None = None
    ) -> "CredalSet":
        """One vertex for each group of a frame's rows.

        Parameters
        ----------
        frame : DataFrame
            Of pandas, Polars or PyArrow.
        by : str
            The column or index level that names each row's vertex.
        columns : str or list of str, optional
            The columns to compare; by default all but `by`. A test can still name the others
            in its ``by=`` or ``unit=``.

        Examples
        --------
        >>> import pandas as pd, pymc_credal as pc
        >>> frame = pd.DataFrame({"site": ["a", "b"] * 5, "dose": range(10)})
        >>> pc.CredalSet.from_frame(frame, by="site").sizes
        {'a': 5, 'b': 5}
        """
        return cls._of(split_frame(frame, by, columns))

    @classmethod
    def from_draws(
        cls,
        fits: Any,
        *,
        var_names: str | Sequence[str] | None = None,
        filter_vars: Literal["like", "regex"] | None = None,
        group: str = "posterior",
        over: str | None = None,
        coords: Mapping[str, Any] | None = None,
        sample_dims: str | Sequence[str] | None = None,
        obs_dims: str | Sequence[str] | None = None,
    ) -> "CredalSet":
        """One vertex for each fit, or for each label along a dimension.

        Parameters have a row for each draw and a column for each scalar. Predictive groups have
        a row for each draw and observation, and tests keep each replicate data set together.

        Parameters
        ----------
        fits : fit, or dict or list of fits
            DataTrees, InferenceData, paths, Datasets or DataArrays.
        var_names, filter_vars, coords, sample_dims : optional
            As in ArviZ. By default all variables; of a predictive group, the observed ones.
        group : str
            The group to read, such as "posterior", "prior" or "posterior_predictive".
        over : str, optional
            A dimension or coordinate, such as "chain", whose labels become the vertices. With
            several fits they are named "fit/label".
        obs_dims : str or list of str, optional
            The dimensions that count observations. By default, in a predictive group, those of
            the log likelihood, or all if there is none.

        Examples
        --------
        >>> import numpy as np, pymc_credal as pc, xarray as xr
        >>> mu = np.random.default_rng(0).normal(size=(2, 100))
        >>> posterior = xr.Dataset({"mu": (("chain", "draw"), mu)})
        >>> pc.CredalSet.from_draws(posterior, over="chain").sizes
        {'chain 0': 100, 'chain 1': 100}
        """
        selection = Selection(var_names, filter_vars, group, over, coords, sample_dims, obs_dims)
        return cls._of(_warned(read_draws(fits, selection)))

    @classmethod
    def from_power_scaling(
        cls,
        fit: Any,
        *,
        var_names: str | Sequence[str] | None = None,
        filter_vars: Literal["like", "regex"] | None = None,
        powers: Sequence[float] = (0.5, 1, 2),
        component: Literal["prior", "likelihood"] = "prior",
        coords: Mapping[str, Any] | None = None,
        model: Any = None,
        prior_var_names: str | Sequence[str] | None = None,
        likelihood_var_names: str | Sequence[str] | None = None,
    ) -> "CredalSet":
        """The posteriors under powers of the prior or the likelihood, with no refit.

        The draws are reweighted by PSIS. A high Pareto k gives a `CredalWarning`.

        Parameters
        ----------
        fit : DataTree, InferenceData or path
        var_names, filter_vars, coords : optional
            The part of the posterior to keep, as in ArviZ.
        powers : list of float
            Positive powers. Below 1 weakens the component, and above 1 strengthens it.
        component : {"prior", "likelihood"}
        model : pymc.Model or bambi.Model, optional
            Computes the ``log_prior`` or ``log_likelihood`` if the fit, left unchanged, lacks it.
        prior_var_names, likelihood_var_names : str or list of str, optional
            The terms of the component to scale; by default all but imputed data. In a
            hierarchical model, name only the top-level priors.

        Examples
        --------
        >>> import numpy as np, pymc_credal as pc, xarray as xr
        >>> mu = np.random.default_rng(0).normal(1, 0.2, size=(4, 500))
        >>> posterior = xr.Dataset({"mu": (("chain", "draw"), mu)})
        >>> fit = xr.DataTree.from_dict({"posterior": posterior, "log_prior": -posterior**2 / 2})
        >>> pc.CredalSet.from_power_scaling(fit).names
        ('prior^0.5', 'prior^1', 'prior^2')
        """
        terms = {"prior": prior_var_names, "likelihood": likelihood_var_names}
        if component not in tuple(terms):
            raise InputError(f'component={component!r} must be "prior" or "likelihood".')
        for other in (name for name in terms if name != component and terms[name] is not None):
            raise InputError(f'{other}_var_names needs component="{other}". Pass that, or drop it.')
        selection = Selection(var_names, filter_vars, coords=coords)
        vertices = read_power_scaled(fit, selection, powers, component, terms[component], model)
        return cls._of(_warned(vertices))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the vertices."""
        return tuple(self._vertices)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of rows of each vertex."""
        return {name: len(sample) for name, sample in self._vertices.items()}

    def expectation(
        self,
        func: Callable[[Any], Any] | None = None,
        *,
        nan_policy: Literal["raise", "omit"] = "raise",
    ) -> xr.Dataset:
        """The lower and upper expectation of each column, or of a function of the rows.

        Parameters
        ----------
        func : callable, optional
            Gets a vertex as a read-only array, (n,) for one column and else (n, d), that also
            takes names: ``d["mu"]``, ``d["theta"]`` or ``d["theta[a]"]``. Returns an (n,) or
            (n, k) array, or a dict of (n,) arrays.
        nan_policy : {"raise", "omit"}
            Whether rows with NaN or infinite values are an error, or are dropped.

        Returns
        -------
        Dataset
            ``lower`` and ``upper``; the vertex that attains each (``lower_vertex``,
            ``upper_vertex``) and its Monte Carlo standard error (``lower_mcse``,
            ``upper_mcse``); and every vertex's ``value`` and ``mcse``.

        Examples
        --------
        >>> import pymc_credal as pc
        >>> bounds = pc.CredalSet([[1, 2, 3, 4, 5], [3, 4, 5, 6, 7]]).expectation()
        >>> bounds.lower.item(), bounds.upper.item()
        (3.0, 5.0)
        """
        return Bounds(self._vertices, nan_policy).expectation(func, "func")

    def probability(
        self, event: Callable[[Any], Any], *, nan_policy: Literal["raise", "omit"] = "raise"
    ) -> xr.Dataset:
        """The lower and upper probability of an event: `expectation` of a boolean function.

        Examples
        --------
        >>> import pymc_credal as pc
        >>> bounds = pc.CredalSet([[1, 2, 3, 4, 5], [3, 4, 5, 6, 7]]).probability(lambda x: x > 4)
        >>> bounds.lower.item(), bounds.upper.item()
        (0.2, 0.6)
        """
        return Bounds(self._vertices, nan_policy).expectation(event, "event")

    def quantile(
        self, q: float | Sequence[float], *, nan_policy: Literal["raise", "omit"] = "raise"
    ) -> xr.Dataset:
        """The lower and upper quantiles `q` of each column, labelled as in `expectation`.

        A quantile is the smallest value at which the distribution function reaches `q`.

        Examples
        --------
        >>> import pymc_credal as pc
        >>> bounds = pc.CredalSet([[1, 2, 3, 4, 5], [3, 4, 5, 6, 7]]).quantile(0.5)
        >>> bounds.upper.item(), bounds.upper_vertex.item()
        (5.0, '1')
        """
        return Bounds(self._vertices, nan_policy).quantile(q)

    def __len__(self) -> int:
        return len(self._vertices)

    def __iter__(self) -> Iterator[str]:
        return iter(self._vertices)

    def __contains__(self, name: object) -> bool:
        return str(name) in self._vertices

    def __getitem__(self, names: str | Sequence[str]) -> "CredalSet":
        wanted = as_names(names)
        if not wanted or repeated(wanted) is not None or not all(name in self for name in wanted):
            raise InputError(
                f"{names!r} must name distinct vertices of the set, which has: "
                f"{listing(self._vertices, 20)}."
            )
        return self._of({name: self._vertices[name] for name in wanted})

    def __repr__(self) -> str:
        return set_text(self._vertices)

    def _repr_html_(self) -> str:
        return set_html(self._vertices)


def _warned(vertices: dict[str, LabelledSample]) -> dict[str, LabelledSample]:
    for text in dict.fromkeys(text for sample in vertices.values() for text in sample.warnings):
        warn(text)
    return vertices


def _checked(vertices: dict[str, LabelledSample]) -> dict[str, LabelledSample]:
    """Refuse what no option of a test could mend. Sizes and NaNs are judged by the test."""
    described = {f'vertex "{name}"': sample for name, sample in vertices.items()}
    for where in (where for where, sample in described.items() if not len(sample)):
        check_minimum(0, MIN_POINTS, "point", where)
    column_orders(described)
    return vertices


def as_vertices(
    obj: Any, argument: str, *, labels: Collection[str] = ()
) -> dict[str, LabelledSample]:
    """The vertices of a set, a dict or list of samples, or a lone sample.

    `labels` are the names in ``by=`` and ``unit=``: those columns are not compared.
    """
    if isinstance(obj, CredalSet):
        return dict(obj._vertices)
    return read_vertices(obj, argument, labels)


def as_sample(
    obj: Any, argument: str, *, labels: Collection[str] = ()
) -> dict[str, LabelledSample]:
    """Exactly one vertex: a sample, which may be a list of numbers or rows, or a set of one."""
    if not isinstance(obj, CredalSet) and not is_named_collection(obj):
        return {"sample": read_sample(obj, argument, labels=labels)}
    if len(obj) > 1:
        raise InputError(
            f"{argument} must be one sample, and has {len(obj):,} vertices: {listing(obj, 6)}. "
            "Choose one, or test them all with inclusion_test. If they are columns, pass a "
            "DataFrame."
        )
    return as_vertices(obj, argument, labels=labels)
