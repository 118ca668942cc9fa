"""How the driver comes by what single units share: it takes a recent run's chain over, or learns one from a sample.

Categories and products are fitted in every run. So is the backtest, on a chain that is as much older than its day as
today's chain is than today. It therefore sees nothing after its day, and scores the way in which this run answers.
"""

from pyspark.sql import functions as F

from endcap.running.reuse import Memory, recipe_of
from endcap.sell_through.advice.unit_shard import UnitModel, as_frame
from endcap.sell_through.model.units.stored import REVISION, Census, Counts, StoredChain, StoredPrior
from endcap.sell_through.prepare.days import StockRun
from endcap.sell_through.prepare.units import UnitInputs
from endcap.sell_through.tables import SELL_THROUGH_PARTS

_SHAPING = {
    "history_days",
    "history_start",
    "leave_out",
    "records_start",
    "horizon_days",
    "like_units",
}
"""The settings that change what is learned. The horizon sets the backtest's day."""


def unit_model(run: StockRun, units: UnitInputs) -> UnitModel:
    """With the chain of a recent run, if the data are still like that run's; otherwise with a new one."""
    if not units.totals.single:  # Like units only get their curves from it, so there is nothing to keep.
        return _learned(run, units)
    today = run.as_of.toordinal()
    census = _census(units)
    memory = _memory(run, units)

    _, stored = memory.recall_earlier() or (None, None)
    if stored is None or not stored.serves(today, census, run.settings.relearn_days):
        model = _learned(run, units)
        stored = StoredChain(
            learned_on=today,
            census=census,
            chain=StoredPrior.of(model.chain),
            chain_before=StoredPrior.of(model.chain_before),
        )

    memory.keep(stored)
    run.metric("all", "model_age_days", today - stored.learned_on)
    return UnitModel(
        as_of=run.as_of,
        settings=run.settings,
        chain=stored.chain.prior(),
        chain_before=stored.chain_before.prior(),
    )


def _learned(run: StockRun, units: UnitInputs) -> UnitModel:
    sample = as_frame(units.chain_sample().toArrow())
    return UnitModel.learn(sample, run.as_of, run.settings)


def _memory(run: StockRun, units: UnitInputs) -> Memory[StoredChain]:
    """The chains that were learned under the same settings, and likewise with or without shelf state's bare days."""
    settings = run.settings.model_dump_json(include=_SHAPING)
    skips_bare_days = units.links is not None
    recipe = recipe_of(settings, skips_bare_days)
    return Memory(run, SELL_THROUGH_PARTS, StoredChain, recipe, REVISION)


def _census(units: UnitInputs) -> Census:
    """Counted by the engine, without a look at any unit's id."""
    by_store = units.units.groupBy("store_id").agg(
        F.count("*").alias("units"),
        F.count_if("sold").alias("sales"),
    )
    stores = by_store.toArrow().to_pandas()
    stores = stores.fillna({"store_id": ""}).groupby("store_id").sum()

    single_products = units.plan.where(~F.col("alike"))
    by_category = single_products.groupBy("category").agg(F.sum("size").alias("units"))
    categories = by_category.toArrow().to_pandas().set_index("category").sort_index()
    return Census(
        by_store=Counts.of(stores.units),
        by_category=Counts.of(categories.units),
        sales=int(stores.sales.sum()),
        markdowns=units.markdowns.count(),
    )
