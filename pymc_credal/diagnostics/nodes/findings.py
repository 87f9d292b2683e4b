"""The findings of a node check, and a picture of each node."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pymc_credal.backend.caching import cached_property
from pymc_credal.backend.lattice import Rounding
from pymc_credal.backend.nodes.check import NodeCheck
from pymc_credal.backend.nodes.examine import Examined
from pymc_credal.backend.nodes.shrinking import kept_share
from pymc_credal.backend.options import Options
from pymc_credal.backend.records import Array, Variables, ViewEvidence
from pymc_credal.backend.scores import normal_score
from pymc_credal.diagnostics.models import collect, pictures
from pymc_credal.diagnostics.models.collect import Candidate
from pymc_credal.diagnostics.models.residuals import Residuals
from pymc_credal.diagnostics.models.witnesses import N_BAND
from pymc_credal.diagnostics.nodes.subjects import read_node
from pymc_credal.diagnostics.pictures import Band, Picture
from pymc_credal.faults import symptoms
from pymc_credal.faults.mending import Named, name_faults, sites_of

MAX_PICTURED = 12  # nodes, the most significant first


@dataclass(frozen=True)
class NodeFindings:
    examined: Mapping[str, Examined]  # by name
    labels: Mapping[str, Array]  # of each node's rows
    p_values: Mapping[str, float]  # by the name of a view
    node_p_values: Mapping[str, float]
    coarse: Mapping[str, Rounding]
    options: Options

    @classmethod
    def of(
        cls,
        check: NodeCheck,
        labels: Mapping[str, Array],
        coarse: Mapping[str, Rounding],
        options: Options,
    ) -> "NodeFindings":
        nodes = {one.node.name: one for one in check.nodes}
        by_node = dict(zip(nodes, check.node_p_values.tolist(), strict=True))
        p_values = collect.view_p_values(check.verdict)
        return cls(nodes, labels, p_values, by_node, coarse, options)

    def variables(self, p_value: float) -> Variables:
        shown = collect.listed(list(self.candidates())) if p_value <= self.options.alpha else []
        return collect.fault_variables(shown, list(self.pictures()), p_value)

    def candidates(self) -> Iterator[Candidate]:
        alpha = self.options.alpha
        strengths = {key: collect.strongest(own, self.p_values) for key, own in self._views.items()}
        for name, series in collect.suspects(strengths, alpha):
            examined, p_value = self.examined[name], strengths[name, series][1]
            label = self._views[name, series][0].view.name
            if examined.layout is None:
                if p_value <= alpha:
                    yield self._of_prior(examined, label, p_value)
            elif series >= len(examined.node.series):
                yield from self._dependence(examined, p_value)
            else:
                subject, residuals = read_node(examined, series, self.labels[name], self.options)
                sites = sites_of(subject, self._views[name, series], self.p_values)
                if name in self.coarse:
                    yield collect.of_rounding(name, self.coarse[name], residuals)
                    sites = [site for site in sites if site.about]
                yield from (self._of_mend(one, residuals) for one in name_faults(sites, alpha))

    @cached_property
    def _views(self) -> dict[tuple[str, int], list[ViewEvidence]]:
        """By node and series. All projections of a node's series count as one more."""
        views: dict[tuple[str, int], list[ViewEvidence]] = {}
        for name, examined in self.examined.items():
            for view in examined.weighed:
                series = furthest(examined)[1] if view.kind.along == "furthest" else view.series
                views.setdefault((name, min(series, len(examined.node.series))), []).append(view)
        return views

    def _of_mend(self, named: Named, residuals: Residuals) -> Candidate:
        site = named.found.site

        def picture() -> Picture:
            scores = named.found.fit.draw(collect.N_MENDED, self.options.rng("mended"))
            values = scores
            if site.subject.kind != "censored":
                values = np.where(np.isnan(scores), 0, site.scores.values_at(np.nan_to_num(scores)))
            drawn = pictures.draw(named.description.show, residuals.beside(values))
            return collect.owned(drawn, site.views[0].view.outcome)

        # Shrunken effects pass some of a missed covariate on to their rows. It is one fault.
        is_shared = site.fault.topic == "mean" and site.about[0] in site.subject.covariates
        same = "" if is_shared else site.subject.name, site.fault.topic, site.about
        return collect.of_mend(named, picture, self.options.alpha, same)

    def _of_prior(self, examined: Examined, label: str, p_value: float) -> Candidate:
        row, series = furthest(examined)
        values, name = examined.kept[series].values[:, :, row], self._furthest_label(examined)
        band = Band.of(np.r_[values[:, 0].mean(), values[:, 1:].ravel()], self.options.alpha)
        drawn = partial(pictures.of_number, name, "posterior mean, beside the prior's range", band)
        return collect.of_symptom(symptoms.prior(name, band.numbers), label, p_value, drawn, np.inf)

    def _dependence(self, examined: Examined, p_value: float) -> Iterator[Candidate]:
        node, options = examined.node, self.options
        read = (
            read_node(examined, i, self.labels[node.name], options) for i in range(len(node.series))
        )
        outcomes = [residuals for _, residuals in read]
        yield from collect.of_dependence(outcomes, f"{node.name}: dependence", p_value)

    def pictures(self) -> Iterator[Picture]:
        order = sorted(self.examined, key=self.node_p_values.__getitem__)
        whole = [self.examined[name] for name in order if self.examined[name].layout]
        for one in whole[:MAX_PICTURED]:
            yield from (self._of_scores(one, series) for series in range(len(one.node.series)))
        if rest := [one for one in self.examined.values() if one.layout is None]:
            yield self._of_priors(rest)

    def _of_scores(self, examined: Examined, series: int) -> Picture:
        """Sorted within each draw and then averaged, which narrows the band as it does the test."""
        name, alpha = examined.node.series[series], self.options.alpha
        scores = examined.kept[series].normal_scores.astype(float)
        own, replicates = scores[:, 0], scores[:, 1:].reshape(-1, scores.shape[2])[:N_BAND]
        means, spread = np.sort(replicates).mean(axis=0), np.sort(replicates).var(axis=0) + 1e-300
        shrink = np.sqrt(kept_share(np.sort(own).var(axis=0) / spread))
        order = np.argsort(np.argsort(own.mean(axis=0), kind="stable"))
        values = np.vstack(
            [np.sort(own).mean(axis=0)[order], means + shrink * (np.sort(replicates) - means)]
        )
        labels, zeros = self.labels[examined.node.name], np.zeros(len(order))
        residuals = Residuals(name, "scores", False, values, zeros, 1 + zeros, labels, alpha)
        p_value = self.node_p_values[examined.node.name]
        title = f"{name}: {'not ' * (p_value > alpha)}rejected (p = {p_value:.2g})"
        drawn = pictures.of_ranks(residuals)
        return replace(drawn, name=f"{name} (scores)", ylabel="scores, sorted", title=title)

    def _furthest_label(self, examined: Examined) -> str:
        (row, series), labels = furthest(examined), self.labels[examined.node.name]
        name = examined.node.series[series]
        return f"{name}[{labels[row]}]" if len(labels) > 1 else name

    def _of_priors(self, nodes: list[Examined]) -> Picture:
        """Each one's furthest score, and how far out the furthest of as many may lie by chance."""
        scores = np.array([(one.scores / one.errors)[furthest(one)] for one in nodes])
        upward = np.array([one.node.upward for one in nodes])
        counts = np.array([one.scores.size for one in nodes]) * np.where(upward, 1, 2)
        reach = -normal_score(self.options.alpha / counts)
        # Where only a low density counts, a value at the peak is as good as any.
        scores, lower = np.where(upward, scores.clip(0), scores), np.where(upward, 0, -reach)
        band = Band.unmended(scores, lower, 0 * reach, reach)
        names = list(map(self._furthest_label, nodes))
        drawn = pictures.of_levels(
            "priors (scores)", "", "score of the furthest value", band, names
        )
        return replace(drawn, title="Each prior, and how far out its posterior lies")


def furthest(examined: Examined) -> tuple[int, int]:
    """The row and the series of the value that lies furthest out."""
    far = examined.scores / examined.errors
    row, series = np.unravel_index((far if examined.node.upward else abs(far)).argmax(), far.shape)
    return int(row), int(series)
