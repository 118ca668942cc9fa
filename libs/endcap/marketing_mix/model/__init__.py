"""The statistics, on arrays and pandas frames alone. In reading order:

regression   the model's formula. Its parts: response, form, features, special_days, planned_seasons, level, priors
market       one market's input rows as such a model: periods, feed, lift_tests
fit          the steps from there to a posterior
screening    its form, and the channels that follow demand: pilot, demand
pooling      what markets borrow from each other: linear_market, hierarchy, shocks
posterior    the sampler: chain, collapse, proposal, returns, twins, convergence
subsets      refits that are judged on a hold-out
curves       what a channel would bring at other levels of spend
caution      the choice among those levels: allocation
"""
