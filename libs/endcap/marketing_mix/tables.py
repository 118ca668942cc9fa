"""The tables that `marketing_mix` writes. Every interval holds 90% of the posterior."""

from endcap.lake.contract import Column, Table
from endcap.running.parts import parts_table

ONLY_MARKET = "all"
"""The name of the market where the inputs name none."""

_MARKET = Column("market", "string", f"The market; '{ONLY_MARKET}' where the inputs name none", key=True)
_CHANNEL = Column("channel", "string", "The advertising channel", key=True)
_DATE = Column("date", "date", "The day, or the first day of the week or month", key=True)
_CONVERGED = Column("converged", "boolean", "Whether the market's chains agree. If not, its figures are rough")


def _number(name: str, comment: str, *, optional: bool = False) -> Column:
    return Column(name, "double", comment, optional=optional)


def _flag(name: str, comment: str) -> Column:
    return Column(name, "boolean", comment, optional=True)


def _text(name: str, comment: str) -> Column:
    return Column(name, "string", comment, optional=True)


def _interval(of: str, prefix: str = "", *, optional: bool = False) -> tuple[Column, Column]:
    return (
        _number(f"{prefix}low", f"The low end of the 90% interval of {of}", optional=optional),
        _number(f"{prefix}high", f"The high end of the 90% interval of {of}", optional=optional),
    )


MEDIA_CHANNELS = Table(
    "media_channels",
    "What each channel returned over the fitted period. A channel without spend has a contribution and no return",
    _MARKET,
    _CHANNEL,
    _number("spend", "Money spent over the fitted period"),
    _number("contribution", "Extra sales that the channel brought, in money: roi times spend", optional=True),
    *_interval("contribution", "contribution_", optional=True),
    _number("roi", "Extra sales per unit of spend: the posterior median", optional=True),
    *_interval("roi", "roi_", optional=True),
    _number("marginal_roi", "Extra sales per further unit of spend, spread as spend was", optional=True),
    _number("cost_per_conversion", "1 over roi, where the outcome is conversions", optional=True),
    *_interval("cost_per_conversion", "cost_per_conversion_", optional=True),
    _flag("follows_demand", "Whether its spend follows demand and no lift test backs it. The plan gives it no more"),
    _flag("national", "Whether it is bought for all markets together. spend is then this market's share, by its sales"),
    _text("form", "additive or multiplicative: whether growth and seasons add to the market's sales or multiply them"),
    _number("half_life_days", "Days in which the carry-over fades to half", optional=True),
    _number("peak_days", "Days from advertising to its greatest effect", optional=True),
    _number("sales_drop", "The share of predicted sales that is lost without the channel", optional=True),
    Column("mostly_prior", "boolean", "Whether roi's interval is over half as wide as its prior's", optional=True),
    Column("confused_with", "string", "The channel that the data can least tell from this one, if any", optional=True),
    _number("ess", "The effective sample size of roi", optional=True),
    _number("r_hat", "How far the chains disagree on roi; 1 is not at all", optional=True),
    _CONVERGED,
    Column("first_day", "date", "The first day of the fitted period"),
    Column("last_day", "date", "The last day of the fitted period"),
)
MEDIA_FIT = Table(
    "media_fit",
    "Sales as they were and as the model has them, and the forecast as far as media_spend holds a plan",
    _MARKET,
    _DATE,
    _number("actual", "Sales, in money; empty where unobserved", optional=True),
    _number("baseline", "Expected sales without advertising, in money"),
    *_interval("baseline", "baseline_"),
    _number("predicted", "Expected sales, in money"),
    *_interval("the period's sales, noise included"),
    Column("forecast", "boolean", "Whether the period lies after the last one with sales"),
    Column("assumed_factors", "string", "Factors that have no value here, and what stands in", optional=True),
    _CONVERGED,
)
MEDIA_BASELINE = Table(
    "media_baseline",
    "The parts that add up to the baseline of media_fit. A holiday or event has rows on its own days only",
    _MARKET,
    _DATE,
    Column("kind", "string", "level, trend, weekday, season, quarter, holiday, event, factor or shared", key=True),
    Column("component", "string", "The name of the holiday, event or factor; otherwise the kind", key=True),
    _number("sales", "The part's expected sales, in money. A factor's are measured from its average"),
)
MEDIA_CONTRIBUTIONS = Table(
    "media_contributions",
    "What each channel adds to the baseline of media_fit, period by period",
    _MARKET,
    _DATE,
    _CHANNEL,
    _number("spend", "Money spent or planned"),
    _number("contribution", "Expected extra sales, in money, carry-over from earlier periods included"),
)
MEDIA_CURVES = Table(
    "media_curves",
    "What each channel would bring in 365 days at other levels of spend, spread as in the last 365 days",
    _MARKET,
    _CHANNEL,
    Column("spend", "double", "Money spent over the 365 days", key=True),
    _number("extra_sales", "Expected extra sales, in money"),
    *_interval("extra_sales"),
)
MEDIA_BUDGET = Table(
    "media_budget",
    "The split of a budget for 365 days that brings the most sales, moving money only where a gain is probable",
    _MARKET,
    _CHANNEL,
    _number("current_spend", "Money spent in the last 365 days"),
    _number("planned_spend", "Money that the channel should get"),
    _number("least_spend", "The lower bound on planned_spend"),
    _number("most_spend", "The upper bound on planned_spend"),
    _number("current_sales", "Expected extra sales from current_spend, in money"),
    _number("planned_sales", "Expected extra sales from planned_spend, less optimism, in money"),
    _number("gain", "planned_sales less current_sales; it sums to market_gain"),
    *_interval("gain", "gain_", optional=True),
    _number(
        "optimism", "What was taken off the gain because the plan picked what looked best, in money", optional=True
    ),
    _number("profit_gain", "gain times the margin, less the change in spend; empty without a margin", optional=True),
    _text("note", "Why the channel is held, or that planned_spend lies beyond the levels that were seen"),
    _number("market_gain", "The whole plan's expected gain, in money; the same in all of a market's rows"),
    *_interval("market_gain", "market_gain_"),
    _CONVERGED,
)
MEDIA_SUBSETS = Table(
    "media_subsets",
    "How well the model predicts the last stretch of time when it is fitted without it, and with fewer channels",
    _MARKET,
    Column("subset", "string", "'all channels', 'no channels', 'without CHANNEL', or your own name", key=True),
    Column("channels", "array<string>", "The channels that were kept"),
    _number("train_rmse", "Root mean squared error before the hold-out, one period ahead, in money"),
    _number("holdout_rmse", "Root mean squared error of the forecast of the whole hold-out, in money"),
    Column("holdout_from", "date", "The hold-out's first day"),
)
MEDIA_EXPERIMENTS = Table(
    "media_experiments",
    "For each channel that follows demand, the pause that would measure its return. Its result belongs in lift_tests",
    _MARKET,
    _CHANNEL,
    Column("weeks", "int", "How long to pause the channel in this market"),
    _number("extra_spend", "The change in spend that the pause makes, so below 0"),
    _number("roi_error", "The standard error with which it would measure the return"),
    Column("settles", "boolean", "Whether that is exact enough to plan by. If not, split regions or shoppers instead"),
)
MEDIA_DRAWS = Table(
    "media_draws",
    "Each paid channel's posterior draws and recent spend, from which `endcap budget` answers without a new fit",
    _MARKET,
    _CHANNEL,
    Column("outcome", "string", "money or conversions"),
    Column("grain", "string", "The periods: daily, weekly or monthly"),
    Column("first_day", "date", "The first day of the arrays by period"),
    Column("past_periods", "int", "How many of their periods are past. The others are those of the plan"),
    Column("spend", "array<double>", "By period: money spent or planned"),
    Column("exposure", "array<float>", "By period: spend or impressions, where 1 is a usual period on air"),
    Column("season", "array<float>", "By period: what the calendar and the factors multiply the baseline by"),
    Column("size", "array<float>", "By period: what the level and the trend multiply the baseline by"),
    Column("delayed", "boolean", "Whether the effect may peak after its first period"),
    Column("logistic", "boolean", "Whether saturation is logistic, rather than Hill's"),
    Column("saturate_first", "boolean", "Whether saturation comes before carry-over"),
    Column("shapes", "array<float>", "Draw after draw: decay, saturation and so on, on their priors' standard scale"),
    Column("ceilings", "array<double>", "By draw: a period's sales per unit of effect"),
    _number("usual_spend", "Mean spend in a past period"),
    _number("usual_exposure", "Mean exposure in a past period"),
    _number("lowest_exposure", "The 2nd percentile of past exposure, by week or month"),
    _number("highest_exposure", "Its 98th percentile"),
    Column("national", "boolean", "Whether the channel is bought for all markets together"),
    _text("held", "Why a plan must leave the channel alone, if it must"),
    _CONVERGED,
)
MEDIA_CHAINS = Table(
    "media_chains",
    "Where each market's sampling ended, for the next run to go on from. A market that has not converged has no row",
    _MARKET,
    Column("content", "binary", "Its form, its chains and their latest draws, as an Arrow stream"),
)
MEDIA_PARTS = parts_table(
    "media_parts",
    "What the markets borrow from each other, and digests of the inputs, for the next run",
    parts="A digest of the settings",
)
ANSWERS = (
    MEDIA_CHANNELS,
    MEDIA_FIT,
    MEDIA_BASELINE,
    MEDIA_CONTRIBUTIONS,
    MEDIA_CURVES,
    MEDIA_BUDGET,
    MEDIA_SUBSETS,
    MEDIA_EXPERIMENTS,
    MEDIA_DRAWS,
)
"""The tables for people to read."""
OUTPUTS = (*ANSWERS, MEDIA_CHAINS, MEDIA_PARTS)

SUMMARY = Table(
    "summary",
    "One row per market, from which the run's metrics are made. It is not stored",
    _number("spend", "Money spent over the fitted period"),
    _number("contribution", "Extra sales from all paid channels"),
    _number("measured_spend", "The spend of channels that do not follow demand"),
    _number("measured_contribution", "Their extra sales"),
    _text("follower", "One channel that follows demand"),
    _number("followers", "How many do"),
    _number("national", "1 if a channel is national, else 0"),
    _number("contradicted_tests", "How many lift tests contradict the sales"),
    _number("converged", "1 or 0"),
    _number("resumed", "1 if its chains went on from an earlier run's, else 0"),
    _number("least_ess", "The least effective sample size of a return"),
    _number("budget_gain", "The plan's expected gain", optional=True),
    _number("profit_gain", "The same as profit", optional=True),
    _number("replanned", "1 if the plan moves money, else 0", optional=True),
    _number("holdout_error", "The hold-out RMSE with all channels, over mean sales", optional=True),
    _number("holdout_error_without_media", "The same with no channels", optional=True),
)
