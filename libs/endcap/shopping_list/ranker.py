"""The model: the chance that a candidate is in the next basket, and how much of that basket it would be.

A list is right by the share of the basket that it names, and the expectation of that share factors exactly:
E[bought / size] = P(bought) * E[1 / size | bought]. Each factor has its own XGBoost model.
"""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost as xgb
from scipy.special import expit

BINS = 64
_TREES = {"objective": "reg:logistic", "colsample_bytree": 0.35, "max_bin": BINS, "reg_lambda": 100, "seed": 0}
_CHANCE = _TREES | {"eta": 0.1, "max_depth": 6, "min_child_weight": 40, "base_score": 0.5}
_SMALLNESS = _TREES | {"eta": 0.15, "max_depth": 5, "min_child_weight": 30}
CHANCE_TREES, SMALLNESS_TREES = 100, 60
LINE_ROWS = 150_000  # An even sample of at most this many settles the line.
LINEAR_BELOW = 0.3  # Of a feature's mean size. Asinh is straight below its scale, and a logarithm above.
LARGEST_SMALLNESS = 0.999  # The trees start from the mean's log odds, which 1 has not.


@dataclass(frozen=True)
class Examples:
    features: pd.DataFrame
    bought: np.ndarray  # On the next visit.
    weight: np.ndarray
    smallness: np.ndarray  # Of the next few baskets that held the product.
    smallness_weight: np.ndarray

    @classmethod
    def join(cls, parts: list["Examples"]) -> "Examples":
        labels = (np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)[1:])
        return cls(pd.concat([part.features for part in parts], ignore_index=True), *labels)


@dataclass(frozen=True)
class Line:
    """A logistic regression on the features' logarithms (asinh), from which the trees start.

    It carries the smooth part, such as that twice the share is twice the odds, on which trees would spend most splits.
    """

    scale: np.ndarray
    centre: np.ndarray  # Two rows, as has `slope`: for the value, and for its being unknown.
    slope: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, bought: np.ndarray, weight: np.ndarray) -> "Line":
        from sklearn.linear_model import LogisticRegression

        scale = LINEAR_BELOW * np.nan_to_num(np.abs(values)).mean(axis=0) + np.float32(1e-9)
        terms = np.hstack([np.arcsinh(np.nan_to_num(values) / scale), np.isnan(values)])
        centre, varies = terms.mean(axis=0), np.ptp(terms, axis=0) > 0
        # One row of each outcome at the centre keeps the odds finite where every candidate was bought.
        terms = np.vstack([(terms - centre)[:, varies], np.zeros((2, varies.sum()))])
        regression = LogisticRegression(C=0.05, solver="newton-cholesky")
        regression.fit(terms, np.append(bought, [False, True]), np.append(weight, [1, 1]))
        slope = np.zeros_like(centre)
        slope[varies] = regression.coef_[0]
        return cls(scale, centre.reshape(2, -1), slope.reshape(2, -1), regression.intercept_.astype(np.float32))

    def contributions(self, values: np.ndarray) -> np.ndarray:
        unknown = np.isnan(values)
        terms = np.arcsinh(np.where(unknown, 0, values) / self.scale)
        return (terms - self.centre[0]) * self.slope[0] + (unknown - self.centre[1]) * self.slope[1]

    def log_odds(self, values: np.ndarray) -> np.ndarray:
        blocks = np.array_split(values, len(values) // 2048 + 1)  # Small enough to stay in the processor's cache.
        sums = [np.ascontiguousarray(self.contributions(block)).sum(axis=1) for block in blocks]
        return np.concatenate(sums) + self.intercept


@dataclass(frozen=True)
class Ranker:
    names: list[str]
    line: Line
    chance: xgb.Booster
    smallness: xgb.Booster

    @classmethod
    def fit(cls, examples: Examples) -> "Ranker":
        # One after the other, so that only one model's binned rows are in memory.
        return cls(list(examples.features), *_fit_chance(examples), _fit_smallness(examples))

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        values = np.ascontiguousarray(features[self.names], np.float32)
        log_odds = self.line.log_odds(values) + self.chance.inplace_predict(values, predict_type="margin")
        return pd.DataFrame(
            {"probability": expit(log_odds), "smallness": self.smallness.inplace_predict(values)}, dtype=float
        )

    def shap(self, features: pd.DataFrame) -> pd.DataFrame:
        """Each feature's share of the log odds: TreeSHAP (Lundberg and others 2020), plus its term in the line."""
        values = features[self.names].to_numpy(np.float32)
        trees = self.chance.predict(xgb.DMatrix(values), pred_contribs=True)[:, :-1]
        return pd.DataFrame(trees + self.line.contributions(values), features.index, self.names)

    def to_json(self) -> str:
        line = {name: values.tolist() for name, values in vars(self.line).items()}
        trees = [booster.save_raw("json").decode() for booster in (self.chance, self.smallness)]
        return json.dumps({"names": self.names, "line": line, "trees": trees})

    @classmethod
    def from_json(cls, text: str) -> "Ranker":
        saved = json.loads(text)
        line = Line(**{name: np.array(values, np.float32) for name, values in saved["line"].items()})
        return cls(saved["names"], line, *(xgb.Booster(model_file=bytearray(raw, "utf8")) for raw in saved["trees"]))


def _fit_chance(examples: Examples) -> tuple[Line, xgb.Booster]:
    used = examples.weight > 0
    values, bought, weight = examples.features.to_numpy()[used], examples.bought[used], examples.weight[used]
    some = slice(None, None, len(values) // LINE_ROWS + 1)
    line = Line.fit(values[some], bought[some], weight[some])
    data = xgb.QuantileDMatrix(values, bought, weight=weight, base_margin=line.log_odds(values), max_bin=BINS)
    return line, xgb.train(_CHANCE, data, CHANCE_TREES)


def _fit_smallness(examples: Examples) -> xgb.Booster:
    used = examples.smallness_weight > 0
    values, smallness = examples.features.to_numpy()[used], examples.smallness[used].clip(0, LARGEST_SMALLNESS)
    data = xgb.QuantileDMatrix(values, smallness, weight=examples.smallness_weight[used], max_bin=BINS)
    return xgb.train(_SMALLNESS, data, SMALLNESS_TREES)


def _load_pyfunc(path: str) -> Ranker:
    """MLflow calls this to load a registered model."""
    return Ranker.from_json(Path(path).read_text())
