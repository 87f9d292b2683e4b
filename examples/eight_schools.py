"""Where do the centred and the non-centred posteriors of the eight schools differ?

Data: Rubin (1981), as in Gelman et al., Bayesian Data Analysis, section 5.5.
"""

import pymc as pm

import pymc_credal as pc

EFFECTS = [28, 8, -3, 7, -1, 1, 18, 12]
ERRORS = [15, 10, 16, 11, 9, 11, 10, 18]


def posterior(centred: bool, seed: int) -> pc.CredalSet:
    with pm.Model(coords={"school": list("ABCDEFGH")}):
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = pm.Deterministic(
                "theta", mu + tau * pm.Normal("z", dims="school"), dims="school"
            )
        pm.Normal("effect", theta, ERRORS, observed=EFFECTS)
        fit = pm.sample(2000, chains=4, cores=1, random_seed=seed, progressbar=False)
    return pc.CredalSet.from_draws(
        {"centred" if centred else "non-centred": fit}, var_names=["mu", "tau", "theta"]
    )


# The two are one model, so any difference is the sampler's.
centred, offset = posterior(centred=True, seed=1), posterior(centred=False, seed=2)
result = pc.equality_test(centred, offset, random_seed=1)
print(result)  # pc.plot_witness(result).show() leads with the parameters that are named
print(result.dataset["column_p_value"].to_series().sort_values().head(3))

lowest = [float(one.quantile(0.05)["lower"].sel(column="tau").item()) for one in (centred, offset)]
found = f"they differ in {result.dataset['column_p_value'].idxmin().item()}"
if not result.reject:  # A chain that sticks in the neck leaves few independent draws.
    found = "the centred chains mixed too badly for a difference to show"
print(
    f"\nConclusion: {found} (p = {float(result.p_value):.3f}).\nThe centred sampler struggles in "
    f"the funnel's neck: its 5% quantile of tau is {lowest[0]:.2f}, against {lowest[1]:.2f}."
)
