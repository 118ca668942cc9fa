"""The loader that models registered by Endcap 0.1.0 name in MLflow. Newer ones name `model.ranker`.

Such a model is a logistic regression on its features' asinh with boosted trees on top, and more trees for the
product's share of the basket. That output keeps the name `smallness`, which those models' signatures hold.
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
    names: list[str]
    line: dict[str, np.ndarray]
    """`centre` and `slope` have two rows: for the value, and for its being unknown."""
    chance: xgb.Booster
    smallness: xgb.Booster

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        values = np.ascontiguousarray(features[self.names], np.float32)
        unknown = np.isnan(values)
        terms = np.arcsinh(np.where(unknown, 0, values) / self.line["scale"])
        value_centre, unknown_centre = self.line["centre"]
        value_slope, unknown_slope = self.line["slope"]
        of_values = (terms - value_centre) @ value_slope
        of_unknowns = (unknown - unknown_centre) @ unknown_slope
        line = of_values + of_unknowns + self.line["intercept"]
        trees = self.chance.inplace_predict(values, predict_type="margin")
        smallness = self.smallness.inplace_predict(values)
        return pd.DataFrame({"probability": expit(line + trees), "smallness": smallness}, dtype=float)


def _load_pyfunc(path: str) -> TreeRanker:
    saved = json.loads(Path(path).read_text())
    line = {name: np.array(values, np.float32) for name, values in saved["line"].items()}
    chance, smallness = (xgb.Booster(model_file=bytearray(trees, "utf8")) for trees in saved["trees"])
    return TreeRanker(saved["names"], line, chance, smallness)
