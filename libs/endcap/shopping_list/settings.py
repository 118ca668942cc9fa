"""The settings of the shopping lists."""

from pydantic import Field

from endcap.running.settings import JobSettings


class ShoppingListSettings(JobSettings):
    length: int = Field(default=20, ge=1, le=100)
    """How many products a list names."""
    exclude_products: list[str] = Field(default=[])
    """Ids of products that no list may name."""
    keep_products: list[str] = Field(default=[])
    """Ids of products that count as goods, even where they look like postage, a deposit, a bag or a coupon."""
    exclude_categories: list[str] = Field(default=[])
    """Departments, categories or sections that no list may name, such as tobacco or medicines, in any case."""
    one_per_group: bool = False
    """Name only the best product of each group of substitutes."""
    use_shelf_state: bool = True
    """Let a product that shelf_state finds probably unavailable give way to its best available substitute."""
    unavailable_above: float = Field(default=0.5, ge=0, lt=1)
    """The chance of an empty shelf above which a product counts as unavailable."""
    pivot_products: list[str] = Field(default=[], max_length=1000)
    """Ids of products that get rows of their own in repurchase_pivot, beside the categories."""
    retrain_days: int = Field(default=7, ge=1)
    """A model is reused until this many as-of days have passed since the last training."""
    force_training: bool = False
    """Train however young the standing model is. The new model still takes over only if it is no worse."""
    validation_days: int = Field(default=14, ge=7, le=92)
    """The latest days, whose baskets measure a model and are never trained on. A short history spares fewer."""
    cutoffs: int = Field(default=28, ge=1, le=100)
    """At how many past days the model learns what came next."""
    panel_purchases: int = Field(default=1_500_000, ge=1_000, le=20_000_000)
    """About how many purchases the driver holds to learn from. Whole shoppers are sampled; all shoppers get lists."""
