"""The settings of `marketing_mix`."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from endcap.running.settings import JobSettings, Period, Section

ALL_CHANNELS = "all channels"
NO_CHANNELS = "no channels"
WITHOUT = "without "
"""The names of the subsets that are always fitted."""


class ReturnPrior(Section):
    mean: float = Field(ge=0)
    """The return that you expect: extra sales per unit of spend."""
    sd: float = Field(gt=0)
    """How far off you may be, as a standard deviation."""


class MarketingMixSettings(JobSettings):
    history_days: int = Field(default=1461, ge=1, le=7300)
    """How many days of sales a run reads, its own day included."""

    weeks_dated_by: Literal["first_day", "last_day"] = "first_day"
    """Which of its days stands for a week in weekly inputs. Outputs date a week by its first day."""

    outcome: Literal["money", "conversions"] = "money"
    """What `market_sales.sales` holds. For conversions, `media_channels` also gives the cost of each."""
    margin: PositiveFloat | None = None
    """The profit in a unit of sales before advertising: a share of money, such as 0.35, or money per conversion."""

    form: Literal["auto", "additive", "multiplicative"] = "auto"
    """Whether growth, seasons and holidays add to sales or multiply them. By default each market's data choose."""
    pool_markets: bool = True
    """Whether markets borrow from each other."""
    follows_demand: dict[str, bool] = Field(default={})
    """By channel, whether its spend follows demand, where you know: {brand search: true}. The others are tested."""
    driver: Literal["spend", "impressions"] = "spend"
    """What moves sales. Returns are per unit of spend either way."""
    adstock: Literal["geometric", "delayed"] = "geometric"
    """Whether an effect is greatest at once, or may build up to a later peak."""
    saturation: Literal["hill", "logistic"] = "hill"
    """The S-shaped curve by which more advertising brings less."""
    saturate_first: bool = False
    """Saturate each period's advertising and then carry it over, rather than the other way round."""
    priors: dict[str, ReturnPrior] = Field(default={})
    """What you believe of a channel's return, by channel: {mean: 2, sd: 0.5}. A normal that is cut at 0."""

    country: str | None = "US"
    """The ISO code of the country whose public holidays move sales; null for none."""
    market_countries: dict[str, str] = Field(default={})
    """The country of each market that lies in another."""
    events: dict[str, list[Period]] = Field(default={})
    """Your own events by name, each with its past and future periods: {Summer sale: [{first: DAY, last: DAY}]}."""

    budget: NonNegativeFloat | dict[str, NonNegativeFloat] | None = None
    """The money to split over 365 days, for each market or by market. By default what the last 365 days cost."""
    spend_range: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """The least and the most that a channel may get, as multiples of its spend in the last 365 days. By default half
    and twice, and no further than the levels of spend that were seen."""
    bounds: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(default={})
    """The least and the most money for a channel in each market, in place of `spend_range`: {tv: [0, 500000]}."""

    holdout_days: int = Field(default=91, ge=0)
    """The last stretch of time, on which `media_subsets` is judged: at most a quarter of the history. 0 skips it."""
    subsets: dict[str, list[str]] = Field(default={}, max_length=50)
    """More rows for `media_subsets`: by name, the channels to keep."""

    chains: int = Field(default=4, ge=2, le=16)
    """How many Markov chains sample each market."""
    least_ess: int = Field(default=400, ge=1)
    """Sampling goes on until every channel's return has this effective sample size."""
    most_r_hat: float = Field(default=1.01, gt=1)
    """Sampling goes on until no return's R-hat is above this."""
    most_draws: int = Field(default=4000, ge=20, le=20_000)
    """Per chain. A market that has not converged by then is marked."""
    relearn_days: int = Field(default=7, ge=1)
    """A run goes on from an earlier day's run until the last fresh fit is so many days old. With 1, all are fresh."""

    def named_channels(self) -> set[str]:
        """All that any setting names. The run checks them against the tables."""
        named = {*self.priors, *self.bounds, *self.follows_demand}
        for kept in self.subsets.values():
            named.update(kept)
        return named

    def named_markets(self) -> set[str]:
        """The same for markets."""
        with_budgets = self.budget if isinstance(self.budget, dict) else ()
        return {*self.market_countries, *with_budgets}

    def budget_of(self, market: str) -> float | None:
        """The market's stated budget for 365 days. None stands for what it spends now."""
        if isinstance(self.budget, dict):
            return self.budget.get(market)
        return self.budget

    @field_validator("country", "market_countries")
    @classmethod
    def _known_countries(cls, value: str | dict[str, str] | None) -> str | dict[str, str] | None:
        """`value` is one country's code, or codes by market."""
        codes = value.values() if isinstance(value, dict) else filter(None, [value])
        for code in codes:
            from holidays.registry import EntityLoader  # Slow to load, and the defaults need no check.

            if code not in set(EntityLoader.get_country_codes()):
                raise ValueError(f"{code} is no country with known holidays. Give an ISO code, such as US, GB or DE")
        return value

    @field_validator("subsets")
    @classmethod
    def _own_names(cls, subsets: dict[str, list[str]]) -> dict[str, list[str]]:
        for name in subsets:
            if name in (ALL_CHANNELS, NO_CHANNELS) or name.startswith(WITHOUT):
                raise ValueError(f"{name!r} could be taken for a subset that is always fitted. Choose another name")
        return subsets

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        ranges = list(self.bounds.items())
        if self.spend_range:
            ranges.insert(0, ("spend_range", self.spend_range))
        for name, (least, most) in ranges:
            if least > most:
                raise ValueError(
                    f"the bounds of {name} cannot be met: the least, {least:g}, is above the most, {most:g}"
                )
        return self

    @model_validator(mode="after")
    def _margin_is_a_share(self) -> Self:
        if self.outcome == "money" and self.margin is not None and self.margin > 1:
            raise ValueError(f"the margin, {self.margin:g}, is more than all of the sales. Write 35% as 0.35")
        return self
