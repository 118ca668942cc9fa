"""Check the marketing mix sampler against NumPyro's NUTS, on the same model and a small simulated market.

NumPyro samples every parameter, with nothing integrated out. The script prints both posteriors, and fails if a mean
or a standard deviation differs by more than four Monte Carlo standard errors.

    pip install numpyro .    # best in an environment of its own
    python benchmarks/same_posterior.py
"""

import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS, init_to_median
from scipy.linalg import toeplitz

from endcap.marketing_mix.model import priors
from endcap.marketing_mix.model.chain import MarkovChain
from endcap.marketing_mix.model.convergence import effective_size
from endcap.marketing_mix.model.form import Form
from endcap.marketing_mix.model.level import FIRST_VARIANCE
from endcap.marketing_mix.model.posterior import Effort, sample
from endcap.marketing_mix.model.regression import LiftTest, MixModel

DAYS = 70
CHAINS = 4
MOST_ERRORS = 4
"""The largest gap that passes, in Monte Carlo standard errors."""
COMPARED = ("returns", "shapes", "coefficients", "noise", "drift", "last_level")


def small_market() -> MixModel:
    """Three channels: one with a stated prior, one with a lift test, and one that does nothing. A day is missing."""
    rng = np.random.default_rng(0)
    flights = (DAYS // 5, 3)  # Of five days each, by channels.
    strength = rng.lognormal(0, 0.5, flights)
    is_on = rng.random(flights) < 0.6
    exposure = (strength * is_on).repeat(5, axis=0)
    model = MixModel(
        sales=np.zeros(DAYS),
        fitted=np.ones(DAYS),
        exposure=exposure,
        spend=np.array([3.0, 4.0, 2.0]),
        total_sales=1e3,
        prior=priors.stacked([priors.stated_prior(1.5, 1.0), priors.default_prior(2.0), priors.default_prior(2.0)]),
        features=rng.normal(size=(DAYS, 3)),
        family=np.array([0, 0, 1]),
        family_scale=np.array([0.05, 0.02]),
        form=Form.additive(DAYS),
    )
    effects, scaling = model.lifts(rng.standard_normal((3, 1, 3)))
    sales = 1 + effects @ (scaling * [2.0, 1.5, 0.0]) + model.features @ [0.05, -0.08, 0.04]
    sales += rng.normal(0, 0.004, DAYS).cumsum() + 0.04 * rng.standard_t(5, DAYS)
    sales[20] = np.nan
    control = exposure[:, 1] * (np.arange(DAYS) < 50)
    test = LiftTest(1, exposure[:, 1], control, extra_spend=1.0, extra_sales=1.5, standard_error=0.5)
    return replace(model, sales=sales, tests=(test,))


def hill_of_adstock(exposure, shape):
    """A channel's daily effect, as a share of its ceiling. `shape` holds three standard normal values."""
    decay = jax.nn.sigmoid(1.5 * shape[0] + 0.4)
    half = jnp.exp(0.7 * shape[1])
    steepness = jnp.exp(0.15 + 0.4 * shape[2])
    weights = (1 - decay) * decay ** np.arange(DAYS)
    stock = toeplitz(exposure, np.zeros(DAYS)) @ weights + 1e-30
    return stock**steepness / (stock**steepness + half**steepness)


def in_numpyro(model: MixModel) -> None:
    """The cap on media's share of sales is far from binding here, and is left out."""
    shapes = numpyro.sample("shapes", dist.Normal().expand([3, 3]))
    returns = numpyro.sample("returns", dist.Exponential(1.0).expand([3]).mask(False))
    log_weight, mean, sd = model.prior.transpose(2, 0, 1)
    parts = log_weight + dist.Normal(mean, sd).log_prob(returns[:, None])
    numpyro.factor("return_prior", jax.nn.logsumexp(parts, axis=1).sum())
    effects = jnp.stack([hill_of_adstock(model.exposure[:, c], shapes[c]) for c in range(3)], axis=1)
    ceilings = returns * model.spend / effects.sum(axis=0)

    freedom = priors.FEATURE_FREEDOM
    variances = numpyro.sample("variances", dist.InverseGamma(freedom / 2, freedom * model.family_scale**2 / 2))
    coefficients = numpyro.sample("coefficients", dist.Normal(0, jnp.sqrt(variances)[model.family]))
    drift = numpyro.sample("drift", dist.LogNormal(np.log(model.usual_drift), priors.DRIFT_SPREAD))
    first = numpyro.sample("first_level", dist.Normal(0, np.sqrt(FIRST_VARIANCE)))
    steps = numpyro.sample("steps", dist.Normal().expand([DAYS - 1]))
    level = first + drift * jnp.append(0, steps.cumsum())
    numpyro.deterministic("last_level", level[-1])
    variance = numpyro.sample("variance", dist.InverseGamma(priors.NOISE_SHAPE, priors.NOISE_RATE))
    noise = numpyro.deterministic("noise", jnp.sqrt(variance))

    expected = (level + model.features @ coefficients + effects @ ceilings)[model.observed]
    numpyro.sample("sales", dist.StudentT(priors.NOISE_FREEDOM, expected, noise), obs=model.sales[model.observed])
    (test,) = model.tests
    treated = hill_of_adstock(test.treated, shapes[test.channel]).sum()
    control = hill_of_adstock(test.control, shapes[test.channel]).sum()
    extra = ceilings[test.channel] * (treated - control)
    numpyro.sample("test", dist.Normal(extra, test.standard_error), obs=test.extra_sales)


def numpyro_draws(model: MixModel) -> dict[str, np.ndarray]:
    numpyro.enable_x64()
    kernel = NUTS(in_numpyro, target_accept_prob=0.85, max_tree_depth=7, init_strategy=init_to_median)
    mcmc = MCMC(kernel, num_warmup=400, num_samples=1200, progress_bar=False)
    mcmc.run(jax.random.key(0), model)
    print("NumPyro's divergences:", int(mcmc.get_extra_fields()["diverging"].sum()))
    return mcmc.get_samples(group_by_chain=True)


def endcap_draws(model: MixModel) -> dict[str, np.ndarray]:
    """By parameter, as [chain, draw, ...], without each chain's first 200 draws."""
    rng = np.random.default_rng(1)
    proposal = sample(model, Effort(), rng).proposal
    runs = [MarkovChain(model, own).run(1700, proposal) for own in rng.spawn(CHAINS)]
    values = [run._asdict() | {"last_level": run.level[:, -1]} for run in runs]
    return {name: np.array([run[name][200:] for run in values]) for name in COMPARED}


def moments(draws: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each parameter's mean and standard deviation, with their Monte Carlo standard errors."""
    rows = {}
    for name in COMPARED:
        values = np.asarray(draws[name], float)
        by_element = values.reshape(*values.shape[:2], -1).transpose(2, 0, 1)  # [element, chain, draw]
        for index, one in enumerate(by_element):
            squares = (one - one.mean()) ** 2
            mean_error = one.std() / np.sqrt(effective_size(one))
            variance_error = squares.std() / np.sqrt(effective_size(squares))
            sd_error = variance_error / (2 * one.std())  # By the delta method.
            rows[f"{name}[{index}]"] = one.mean(), one.std(), mean_error, sd_error
    return pd.DataFrame.from_dict(rows, "index", columns=["mean", "sd", "mean_error", "sd_error"])


def main() -> None:
    model = small_market()
    ours = moments(endcap_draws(model))
    theirs = moments(numpyro_draws(model))
    gaps = pd.DataFrame(index=ours.index)
    for moment in ("mean", "sd"):
        error = np.hypot(ours[f"{moment}_error"], theirs[f"{moment}_error"])
        gaps[moment] = (ours[moment] - theirs[moment]) / error
    table = {"endcap": ours[["mean", "sd"]], "numpyro": theirs[["mean", "sd"]], "gap in errors": gaps}
    print(pd.concat(table, axis=1).round(4).to_string())
    if gaps.abs().max(axis=None) > MOST_ERRORS:
        sys.exit("The posteriors differ.")


if __name__ == "__main__":
    main()
