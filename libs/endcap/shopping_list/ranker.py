"""The loader that models registered by Endcap 0.1.0 name in MLflow. Newer ones name `model.ranker`.

Such a model is a logistic regression on its features' asinh with boosted trees on top, and more trees for smallness.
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
        centre, slope = self.line["centre"], self.line["slope"]
        line = (terms - centre[0]) @ slope[0] + (unknown - centre[1]) @ slope[1] + self.line["intercept"]
        trees = self.chance.inplace_predict(values, predict_type="margin")
        smallness = self.smallness.inplace_predict(values)
        return pd.DataFrame({"probability": expit(line + trees), "smallness": smallness}, dtype=float)


def _load_pyfunc(path: str) -> TreeRanker:
    saved = json.loads(Path(path).read_text())
    line = {name: np.array(values, np.float32) for name, values in saved["line"].items()}
    chance, smallness = (xgb.Booster(model_file=bytearray(trees, "utf8")) for trees in saved["trees"])
    return TreeRanker(saved["names"], line, chance, smallness)
