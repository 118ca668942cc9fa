"""What a retailer may choose about geo potential."""

from typing import Literal

from pydantic import Field

from endcap.running.settings import JobSettings


class GeoPotentialSettings(JobSettings):
    resolution: int = Field(default=6, ge=3, le=15)
    """The H3 resolution. A cell covers about 36 km² at 6, and a seventh of that with each step up."""
    levels: list[Literal["range", "product", "brand", "manufacturer"]] = Field(default=["product"], min_length=1)
    """What an item is; `range` is all that a store sells. One run can do several levels."""
    items: list[str] = Field(default=[])
    """The product ids, brands or manufacturers to map; all of them if empty."""
    best_sellers: int | None = Field(default=None, ge=1)
    """Map only so many items of each level: those with the greatest sales."""
    method: Literal["pooled", "recipe"] = "pooled"
    """The default model, or the published recipe of feature elimination and five kriged forests."""
    min_cells: int = Field(default=20, ge=10)
    """An item that sells in fewer cells gets a row in `problems` and no map."""
    shortlist: int = Field(default=20, ge=1, le=1000)
    """How many sites to plan, and how many stores under their potential to list, per item."""
    use_shelf_state: bool = True
    """Whether to add back the sales that shelf state found to be lost."""
