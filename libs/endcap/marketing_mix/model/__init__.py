"""The statistics, on arrays and pandas frames alone. In reading order:

regression   the model's formula. Its parts: response, form, level, priors, and the features: features, factors,
             special_days, planned_seasons
market       one market's input rows as such a model: periods, feed, lift_tests
fit          the steps from there to a posterior
screening    its form, and the channels that follow demand: pilot, form_update, demand, pauses
pooling      what markets borrow from each other: linear_market, hierarchy, shocks
posterior    the sampler: chain, collapse, proposal, returns, cut_normal, twins, convergence
kept         what a fit leaves for the next run to go on from
subsets      refits that are judged on a hold-out
curves       what a channel would bring at other levels of spend
caution      the choice among those levels: allocation

An array's axes stand in brackets. A *period* is a day, week or month; the *past* ones end with the last sales, and the
others are those of the *plan*. A *draw* is one sample of the posterior, and a *sweep* is the work of making one.
"""
