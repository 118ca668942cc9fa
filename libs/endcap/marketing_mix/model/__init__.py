"""The statistics, on arrays and pandas frames alone. In reading order:

regression   the model's formula; its parts are in response, form, features, level and priors
market       one market's input rows as such a model, by way of periods, feed and lift_tests
fit          the steps from there to a posterior: pilot, demand, pooling, posterior
chain        the sampler, with collapse, proposal, returns and twins
curves       what a channel would bring at other levels of spend; allocation finds the best ones
"""
