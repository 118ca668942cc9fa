"""Curves as rows of `media_draws`, and back. With them a published run answers budget questions without a new fit."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.curves import Curve
from endcap.marketing_mix.model.periods import PERIOD_DAYS
from endcap.marketing_mix.model.response import Response

_AS_THEY_ARE = [field.name for field in fields(Curve) if field.name not in ("response", "shapes")]
"""The fields of a curve that are each a column. The response takes several, and the shapes are laid flat."""


def to_rows(curves: list[Curve], outcome: str) -> pd.DataFrame:
    """A row for each curve. `outcome` goes with them, so that an answer knows whether it speaks of money."""
    rows = []
    for curve in curves:
        row = {name: getattr(curve, name) for name in _AS_THEY_ARE}
        row |= asdict(curve.response)
        row["shapes"] = curve.shapes.ravel()
        row["outcome"] = outcome
        rows.append(row)
    return pd.DataFrame(rows)


def from_row(row: Mapping[Any, Any], every: int = 1) -> Curve:
    """The curve of one row. Only one draw in `every` is kept."""
    values = {name: row[name] for name in _AS_THEY_ARE}
    values["first_day"] = pd.Timestamp(row["first_day"])
    values["held"] = None if pd.isna(row["held"]) else row["held"]

    values["ceilings"] = np.asarray(row["ceilings"])[::every]
    draw_count = len(row["ceilings"])
    shapes = np.reshape(row["shapes"], (draw_count, -1))[::every]
    response = Response(
        period_days=PERIOD_DAYS[row["grain"]],
        delayed=row["delayed"],
        logistic=row["logistic"],
        saturate_first=row["saturate_first"],
    )
    return Curve(response=response, shapes=shapes, **values)
