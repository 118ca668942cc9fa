"""The loader that models registered by Endcap 0.1.0 name in MLflow. Newer ones name `model.ranker`.

Such a model is a logistic regression with boosted trees on top:

    log odds = (asinh(value / scale) - centre) @ slope + (is unknown - centre) @ slope + intercept + trees

More trees give the product's share of the basket. That output keeps the name `smallness`, which those models'
signatures hold. No run uses this module, but its path must stay for as long as those models are to load.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost as xgb
from scipy.special import expit


@dataclass(frozen=True)
class TreeRanker:
    """A model of Endcap 0.1.0."""

    names: list[str]
    """The features that it reads."""
    regression: dict[str, np.ndarray]
    """By their names in the formula. `centre` and `slope` have two rows: for the value, and for its being unknown."""
    chance_trees: xgb.Booster
    basket_share_trees: xgb.Booster

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        values = np.ascontiguousarray(features[self.names], np.float32)
        unknown = np.isnan(values)
        terms = np.arcsinh(np.where(unknown, 0, values) / self.regression["scale"])

        value_centre, unknown_centre = self.regression["centre"]
        value_slope, unknown_slope = self.regression["slope"]
        of_values = (terms - value_centre) @ value_slope
        of_unknowns = (unknown - unknown_centre) @ unknown_slope
        of_regression = of_values + of_unknowns + self.regression["intercept"]
        of_trees = self.chance_trees.inplace_predict(values, predict_type="margin")

        outputs = {
            "probability": expit(of_regression + of_trees),
            "smallness": self.basket_share_trees.inplace_predict(values),
        }
        return pd.DataFrame(outputs, dtype=float)


def _load_pyfunc(path: str) -> TreeRanker:
    """MLflow calls this to load a registered model."""
    saved = json.loads(Path(path).read_text())
    chance_trees, basket_share_trees = saved["trees"]
    return TreeRanker(
        names=saved["names"],
        regression={name: np.array(values, np.float32) for name, values in saved["line"].items()},
        chance_trees=xgb.Booster(model_file=bytearray(chance_trees, "utf8")),
        basket_share_trees=xgb.Booster(model_file=bytearray(basket_share_trees, "utf8")),
    )
