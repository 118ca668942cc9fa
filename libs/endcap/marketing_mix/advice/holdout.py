"""The refits' errors as rows of `media_subsets`."""

import pandas as pd

from endcap.marketing_mix.model.subsets import HoldoutErrors, channel_subsets
from endcap.marketing_mix.settings import MarketingMixSettings


def subset_rows(channels: list[str], errors: HoldoutErrors, settings: MarketingMixSettings) -> pd.DataFrame:
    """A row for each subset of the market's channels."""
    subsets = channel_subsets(channels, settings)
    return pd.DataFrame(
        {
            "subset": list(subsets),
            "channels": list(subsets.values()),
            "train_rmse": errors.train_rmse,
            "holdout_rmse": errors.holdout_rmse,
            "holdout_from": errors.first_day,
        }
    )
