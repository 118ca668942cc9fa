"""The contracts of the tables that the job writes."""

from endcap.lake.contract import Column, Table
from endcap.running.parts import parts_table

_SHOPPER = Column("shopper_id", "string", "The shopper", key=True)
_STORE = Column("store_id", "string", "The store that the shopper has used most, recent visits counting more")
_NAME = Column("name", "string", "The product's name in the catalogue", optional=True)

SHOPPING_LISTS = Table(
    "shopping_lists",
    "The products that each shopper is likeliest to buy on the next visit",
    _SHOPPER,
    Column("rank", "int", "The place on the list, from 1", key=True),
    Column("product_id", "string", "The product"),
    _NAME,
    Column("probability", "double", "Chance that the next basket holds it; a substitute keeps the replaced product's"),
    Column("expected_value", "double", "The probability times the usual spend on one purchase", optional=True),
    _STORE,
    Column("reason", "string", "Why it is on the list, in plain words"),
    Column("replaces_product_id", "string", "The probably unavailable product that gave way to it", optional=True),
    Column("value_at_stake", "double", "The expected value times the chance of a visit within 7 days", optional=True),
)
STORE_LISTS = Table(
    "store_lists",
    "Each store's list for a shopper whom it does not know: its recent best sellers that are available",
    Column("store_id", "string", "The store", key=True),
    Column("rank", "int", "The place on the list, from 1", key=True),
    Column("product_id", "string", "The product"),
    _NAME,
    Column("probability", "double", "Chance that a basket in this store holds it"),
    Column("expected_value", "double", "The probability times the usual spend on one purchase", optional=True),
)
SHOPPER_PROFILES = Table(
    "shopper_profiles",
    "Each shopper's rhythm within the run's window",
    _SHOPPER,
    _STORE,
    Column("measurable", "boolean", "Whether the shopper came on at least 4 days, and so shows a rhythm"),
    Column("status", "string", "Active; Occasional after 2 usual gaps away; Gone after 6 of them and 28 days"),
    Column("visits", "int", "Baskets with a purchase; for a shared card, those of the sample that was read"),
    Column("usual_gap_days", "double", "Mean days between shopping days; empty after only one", optional=True),
    Column("days_since_visit", "int", "Days since the last visit"),
    Column("basket_size", "double", "Mean number of different products in a basket"),
    Column("basket_value", "double", "Mean spend on a basket", optional=True),
    Column("p_visit", "double", "Chance of a visit within the 7 days after the run's day", optional=True),
)
CATEGORY_PROFILES = Table(
    "category_profiles",
    "How each category is bought, from its measurable buyers in the panel",
    Column("category", "string", "The category", key=True),
    Column("measurable", "boolean", "Whether it has at least 10 repeat buyers, and so has a profile"),
    Column("buyers", "int", "Measurable shoppers who bought it"),
    Column("repeat_buyers", "int", "Those who bought it on two days or more"),
    Column("usual_gap_days", "double", "Median of the repeat buyers' mean days between purchases", optional=True),
    Column("time_unit", "string", "The unit of replenishment: day, week, month, quarter or year", optional=True),
    Column("dropped_share", "double", "Share of repeat buyers who went on shopping without it", optional=True),
    Column("nature", "string", "Continuance (buyers keep buying) or Temporary (most drop it)", optional=True),
    Column("history_days", "int", "The days of history that matter: six usual gaps, from 28 to 730", optional=True),
)
PRODUCT_GROUPS = Table(
    "product_groups",
    "Products that stand in for each other",
    Column("product_id", "string", "The product", key=True),
    _NAME,
    Column("group_id", "string", "The group, named by the id of its best seller"),
    Column("group_size", "int", "Products in the group"),
    Column("basis", "string", "Why it is with the best seller: catalogue, switching, or alone"),
)
DRIVERS = Table(
    "shopping_list_drivers",
    "What moves the chance of a purchase: SHAP values of a sample of list rows",
    Column("scope", "string", "all, category or shopper_status", key=True),
    Column("subject", "string", "The category or the status; all for the scope all", key=True),
    Column("feature", "string", "The feature", key=True),
    Column("rank", "int", "The feature's place by importance within the subject, from 1"),
    Column("importance", "double", "Mean absolute SHAP value, in log odds"),
    Column("direction", "double", "Rank correlation of the feature with its SHAP value, -1 to 1", optional=True),
    Column("sample_rows", "int", "The list rows behind the figures"),
)
REPURCHASE_PIVOT = Table(
    "repurchase_pivot",
    "All buyers of the last 365 days, by days since their last purchase and by the chance of another on the next visit",
    Column("level", "string", "category or product", key=True),
    Column("subject", "string", "The category, or the product's id", key=True),
    Column("days_from", "int", "The fewest days since the last purchase in this band", key=True),
    Column("days_to", "int", "The most days in this band"),
    Column("score_from", "double", "The lowest chance in this band", key=True),
    Column("score_to", "double", "The chance at which the next band begins"),
    Column("shoppers", "bigint", "Buyers in both bands"),
    Column("expected_buyers", "double", "How many of them are expected to buy it again on their next visit"),
)
MODELS = Table(
    "shopping_list_models",
    "The model that made each run's lists",
    Column("recipe", "string", "A digest of the features and of the settings that shape a model", key=True),
    Column("decision", "string", "trained, reused, kept (a new model did worse), or untrained (too little history)"),
    Column("trained_as_of", "date", "The day of the run that trained it"),
    Column("trained_by", "string", "That run"),
    Column("last_training", "date", "The day of the last training, whether or not its model took over"),
    Column("model_name", "string", "Its name in MLflow's registry; empty where it is not registered", optional=True),
    Column("model_version", "string", "Its version there", optional=True),
)
PARTS = parts_table(
    "shopping_list_parts",
    "What the next run and endcap.list_maker load to make lists. It holds no shopper's id or baskets",
    parts="ranker, chain, or store: and a store's id",
)
OUTPUTS = (
    SHOPPING_LISTS,
    STORE_LISTS,
    SHOPPER_PROFILES,
    CATEGORY_PROFILES,
    PRODUCT_GROUPS,
    DRIVERS,
    REPURCHASE_PIVOT,
    MODELS,
    PARTS,
)
