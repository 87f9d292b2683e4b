"""Name the fault whose mend gains most; apply it; and go on while another is clearly supported.

The verdict's p-value is untouched. A mend's gain in the scores' log likelihood is one in the
outcome's log predictive density, so it reads like a difference in elpd.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymc_credal.backend.records import FITTED, Array, ViewEvidence
from pymc_credal.backend.scores import mid_ranks
from pymc_credal.faults import columns
from pymc_credal.faults.catalogue import fault_of
from pymc_credal.faults.fitting import Fit, Mend, Term, fit_terms
from pymc_credal.faults.likelihood import log_likelihoods
from pymc_credal.faults.mean import BORNE_OUT, LEVELS, LOCATION, TREND
from pymc_credal.faults.record import Description, Fault, Mended, Site, Subject
from pymc_credal.faults.scores import LEAST_SHARE, Scores
from pymc_credal.faults.spread import SPREAD, lacks_dispersion

MAX_MENDS = 7
N_TRIED, N_FITTED = 6, 3  # sites along covariates that are tried in a round; mends that are fitted
MATCHED = 3.0  # evidence, about -log p, below which the fit has matched what a view looks at
#: A mend is right only to first order, so it leaves about this share of its gain to others.
LEFTOVER = 0.03
SAME_ORDER = 0.98  # the rank correlation at which the fitted value is just one covariate


@dataclass(frozen=True)
class Named:
    """A fault that the mended model bears out."""

    found: Mended
    description: Description
    support: float  # the log odds for it, given all other mends, less what a finding needs
    loss: float  # in elpd, if it alone is left unmended
    gain: float = np.nan  # in elpd, given those before it


def sites_of(
    subject: Subject, views: Sequence[ViewEvidence], p_values: Mapping[str, float]
) -> list[Site]:
    """The subject's views by their fault and their covariates, the strongest first."""
    grouped: dict[tuple[Fault, str], list[ViewEvidence]] = {}
    for one in views:  # They come in the order of their fault's record.
        if (fault := fault_of(one.kind)) is not None:
            grouped.setdefault((fault, one.view.context), []).append(one)
    sites = [
        Site(fault, subject, own, min(p_values[one.view.name] for one in own))
        for (fault, _), own in grouped.items()
    ]
    return sorted(sites, key=lambda site: -site.strongest.strength)


def name_faults(sites: Sequence[Site], alpha: float) -> list[Named]:
    """Those of one subject, the one that matters most first. The last may lack support."""
    if not sites:
        return []
    subject, spread = sites[0].subject, [site for site in sites if site.fault is SPREAD]
    is_matched = any(map(_is_matched, spread))
    # A fitted dispersion overshoots if it has to cover another fault, such as extra zeros.
    may_overshoot = subject.scores.support.integer and not lacks_dispersion(subject)
    if may_overshoot and not is_matched and any(site.strongest.downward for site in spread):
        others = _search(sites, alpha, frees_scale=True)
        if others and others[0].support >= 0:
            return others
    return _search(sites, alpha, is_matched)


def _search(sites: Sequence[Site], alpha: float, frees_scale: bool) -> list[Named]:
    """A scale that is free is moved with every mend, and is no fault."""
    is_apart = sites[0].scores.are_apart  # Then nothing finer can be read from the scores.
    has_gains = sites[0].subject.is_sound and not is_apart
    base, chosen = _refitted(sites, frees_scale)
    open_sites = [s for s in _open_sites(sites, alpha) if not (frees_scale and s.fault is SPREAD)]
    # After a mend, a refit would move the group effects too, and terms along them can mimic that.
    with_effects = {FITTED, *groups} if (groups := _groups(sites)) else set()
    later = [s for s in open_sites if s.p_value <= alpha or with_effects.isdisjoint(s.about)]
    fit, needed = base, -np.log(alpha)
    for _ in range(0 if is_apart and chosen else MAX_MENDS):
        used = [chosen[one.mend] for one in fit.terms if one.mend in chosen]
        left = [site for site in (open_sites if fit is base else later) if site not in used]
        if (best := _best_mend(left, fit, fit is base)) is None:
            break
        chosen[best.mend], pruned = best.site, _pruned(best.fit, len(base.terms), needed)
        margin = needed * (len(pruned.terms) - len(fit.terms))
        margin += LEFTOVER * (fit.log_likelihood - base.log_likelihood) * (margin > 0)
        if fit is not base and pruned.evidence - fit.evidence <= margin:
            break
        fit = pruned
    chosen = {one.mend: chosen[one.mend] for one in fit.terms if one.mend in chosen}
    named = sorted(_by_topic(fit, base, chosen, needed), key=lambda one: -one.loss)
    if not named and (tried := [site for site in chosen.values() if site.fault is not LOCATION]):
        # They mimicked a fault that they do not bear out, so look for it without them.
        return _search([site for site in sites if site not in tried], alpha, frees_scale)
    return _with_gains(named, fit, chosen) if has_gains else named


def _groups(sites: Sequence[Site]) -> list[str]:
    """Those for which the model may have effects. If these are much shrunk, they do not show."""
    many = (s for s in sites if s.fault is LEVELS and len(np.unique(s.x.values)) > columns.N_FEW)
    return [site.x.name for site in many if site.views[0].absorbed or site.subject.has_other_terms]


def _is_matched(site: Site) -> bool:
    """Outliers turn the ranks against a scale or a slope that the residuals themselves match."""
    if all(one.evidence[0] < MATCHED for one in site.views):
        return True
    scores, basis = site.scores, site.views[0].basis
    errors = scores.centres
    if scores.support.integer:
        if site.fault is SPREAD:  # whose view is of the residuals already
            return False
        errors = (scores.values - scores.means) / np.maximum(scores.sds, LEAST_SHARE * scores.units)
    errors = errors - errors.mean()
    if site.fault is not SPREAD and basis is not None:
        terms = basis[site.subject.rows] * errors[:, None]
        return bool(np.square(terms.sum(axis=0)).sum() < BORNE_OUT**2 * np.square(terms).sum())
    squares = np.square(errors)
    excess = np.log(squares.mean() + 1e-300) * squares.mean() / (squares.std() + 1e-300)
    return bool(excess * np.sqrt(len(errors)) * (-1 if site.strongest.downward else 1) < BORNE_OUT)


def _refitted(sites: Sequence[Site], frees_scale: bool) -> tuple[Fit, dict[Mend, Site]]:
    """Let every mend move what a refit would: the level, and all else that the fit has matched."""
    subject, scores = sites[0].subject, sites[0].scores
    ones = np.ones((len(scores), 1))
    plain = (site for site in sites if site.fault in (TREND, LEVELS) and site.is_held)
    unmatched = {site.about for site in plain if not _is_matched(site)}
    lines = [one.matrix[subject.rows] for one in subject.directions if one.about not in unmatched]
    # Beside the effect of its group, a left-out fitted value would give a row's residual away.
    has_groups = _groups(sites) or any(s.views[0].absorbed for s in sites if s.fault is LEVELS)
    if subject.has_other_terms and not has_groups and (FITTED,) not in unmatched:
        lines.append(columns.line(subject.predictor)[0][:, None])
    level = Mend("link", ones)
    terms = [Term.of(level, scores, width=2 * max(abs(float(scores.centres.mean())), 1))]
    if lines:
        terms.append(Term.of(Mend("link", np.hstack(lines)), scores, width=len(lines) ** 0.5))
    if frees_scale:
        terms.append(Term.of(Mend("scale", ones), scores))
    chosen = dict(zip([level], (site for site in sites if site.fault is LOCATION), strict=False))
    terms[0] = replace(terms[0], odds=sum(np.log(site.share) for site in chosen.values()))
    return fit_terms(scores, terms), chosen


def _open_sites(sites: Sequence[Site], alpha: float) -> list[Site]:
    subject = sites[0].subject
    # A covariate says more than the fitted value about what to mend.
    skips_fitted = any(FITTED in site.about for site in sites) and (
        _is_noise(subject.scores) or _is_one_covariate(subject)
    )
    # Counts need a dispersion before it can vary.
    needs_dispersion = lacks_dispersion(subject) and any(
        site.fault is SPREAD and site.p_value <= alpha for site in sites
    )
    return [
        site
        for site in sites
        if site.fault is not LOCATION
        and not (needs_dispersion and site.fault.topic == "scale" and site.about)
        and not (skips_fitted and FITTED in site.about)
        # Scores that depend on each other would gain from mends under a true model too.
        # And what the fit has absorbed, a refit would absorb again.
        and (
            site.p_value <= alpha
            or (subject.is_sound and not (site.about and site.views[0].absorbed))
        )
    ]


def _is_noise(scores: Scores) -> bool:
    """Whether the fitted values differ by little more than their Monte Carlo error."""
    means, sds = (one / scores.units.max() for one in (scores.means, scores.sds))
    return bool(means.var() < 4 * np.square(sds).mean() / scores.scale.count)


def _is_one_covariate(subject: Subject) -> bool:
    def ranks(values: Array) -> Array:
        return columns.line(mid_ranks(values))[0]

    fitted = ranks(subject.predictor)
    numeric = (one.values for one in subject.covariates.values() if one.levels is None)
    return any(abs(fitted @ ranks(x)) > SAME_ORDER * len(x) for x in numeric)


def _best_mend(sites: Sequence[Site], fit: Fit, is_first: bool) -> Mended | None:
    tried = []
    for site in _promising(sites, fit, is_first):
        for mend in site.fault.mends(site, fit):
            tried.append((fit.promise(mend, odds := float(np.log(site.share))), site, mend, odds))
    tried.sort(key=lambda one: -one[0])
    fitted = [
        Mended(site, mend, fit.plus(mend, odds))
        for rank, (promise, site, mend, odds) in enumerate(tried)
        if _is_worth_fitting(mend, promise - odds, rank < N_FITTED and (is_first or promise > odds))
        or promise > tried[0][0] / 2 > 0
    ]
    return max(fitted, key=lambda one: one.fit.evidence, default=None)


def _is_worth_fitting(mend: Mend, log_odds: float, is_leading: bool) -> bool:
    """A promise is a score test. It understates a fault outside the mean, and outliers utterly."""
    return is_leading or mend.part == "tails" or (mend.part != "link" and log_odds > 1)


def _promising(sites: Sequence[Site], fit: Fit, is_first: bool) -> list[Site]:
    """Every overall fault, and a few along covariates. A gross fault may have hidden some."""
    along = [site for site in sites if site.about]
    overall = [site for site in sites if not site.about]
    if is_first:
        return overall + along[: 2 * N_TRIED]
    left = {"mean": fit.residuals, "scale": np.abs(fit.residuals)}
    left = {topic: (one - one.mean()) / (one.std() + 1e-300) for topic, one in left.items()}

    def excess(site: Site) -> float:
        """In standard errors, of its view's size in what is left."""
        view, own = site.views[0], left.get(site.fault.topic, left["mean"])
        if view.pairs is not None:
            first, second = own[site.subject.near_rows[view.pairs]]
            return float((np.square(first @ second) / max(len(first), 1) - 1) / np.sqrt(2))
        if view.basis is None:  # A node's fitted value has another basis in each draw.
            return float(view.evidence[0])
        basis = view.basis[site.subject.rows]
        ratio = np.square(own @ basis).sum() / (np.square(basis).sum() + 1e-30)
        return float((ratio - 1) * np.sqrt(basis.shape[1] / 2))

    again = sorted((site for site in along if site.fault.topic != "values"), key=excess)[-N_TRIED:]
    values = [site for site in along if site.fault.topic == "values"][:2]
    return list(dict.fromkeys([*overall, *again, *values]))


def _pruned(fit: Fit, n_fixed: int, needed: float) -> Fit:
    """Without the earlier mends that the last has made needless."""
    for term in fit.terms[n_fixed:-1]:
        if fit.evidence - (less := fit.without([term.mend])).evidence < needed:
            fit = less
    return fit


def _topic(site: Site) -> tuple[object, ...]:
    is_overall = site.fault.topic == "values"  # A share along a covariate has its own constant.
    return site.fault.topic, () if is_overall else frozenset(site.about)


def _by_topic(fit: Fit, base: Fit, chosen: Mapping[Mend, Site], needed: float) -> Iterator[Named]:
    topics: dict[tuple[object, ...], list[Mend]] = {}
    for mend, site in chosen.items():
        topics.setdefault(_topic(site), []).append(mend)
    for mends in topics.values():
        less = fit.without(mends)
        alone = fit
        if mends[1:]:  # The one that does best without the others speaks for them.
            each = {
                one: fit.without([other for other in mends if other is not one]) for one in mends
            }
            mends, alone = [best := max(each, key=lambda one: each[one].evidence)], each[best]
        found = Mended(chosen[mends[0]], mends[0], alone)
        if (description := found.site.fault.describe(found)) is not None:
            loss = fit.log_likelihood - less.log_likelihood - fit.freedom.sum() + less.freedom.sum()
            if found.site.fault is LOCATION:  # It is mended first, and many a fault can mimic it.
                loss = max(loss, base.log_likelihood - base.without(mends).log_likelihood)
            others = max(less.log_likelihood - _unmended(fit), 0)
            support = fit.evidence - less.evidence - needed - LEFTOVER * others
            yield Named(found, description, support, loss)


def _unmended(fit: Fit) -> float:
    return float(log_likelihoods(fit.scores, {}).sum())


def _with_gains(named: Sequence[Named], fit: Fit, chosen: Mapping[Mend, Site]) -> list[Named]:
    """What the user would gain by mending them one after another, less the cost of parameters."""
    found, before = [], _unmended(fit)
    for place, one in enumerate(named):
        later = {_topic(other.found.site) for other in named[place + 1 :]}
        own = _topic(one.found.site)
        dropped = [mend for mend, site in chosen.items() if _topic(site) in later]
        so_far = fit.without(dropped) if dropped else fit
        is_own = [t.mend in chosen and _topic(chosen[t.mend]) == own for t in so_far.terms]
        found.append(
            replace(one, gain=so_far.log_likelihood - before - so_far.freedom[is_own].sum())
        )
        before = so_far.log_likelihood
    return found
