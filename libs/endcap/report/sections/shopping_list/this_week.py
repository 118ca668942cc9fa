"""The week's task: send the lists, and keep their products in stock."""

from endcap.report.catalogue import labelled
from endcap.report.formats import CHANCE
from endcap.report.parts import STEPS, Step, WeeklyTask, address
from endcap.report.published import Published
from endcap.report.rows import first
from endcap.report.sections.shopping_list.products import BY_PRODUCT, LISTS
from endcap.wording import counted


def task(run: Published) -> WeeklyTask:
    """Send the lists. The leading items are the products with the most expected buyers."""
    # `timed` counts the rows that know the chance of a visit. A run of the first release has none.
    total = run.row(f"""
        SELECT count(DISTINCT shopper_id) AS shoppers, sum(money) AS money, count(value_at_stake) AS timed
        FROM {LISTS} l""")
    gone = run.row("SELECT count(*) AS shoppers FROM {shopper_profiles} p WHERE status = 'Gone'").shoppers
    held_back = f"Left out as Gone: {counted(gone, 'shopper')}." if gone else ""
    if not total.shoppers:
        return WeeklyTask("No shopper has a list", held_back=held_back)

    untrained = run.row("SELECT count(*) AS models FROM {shopping_list_models} m WHERE decision = 'untrained'")
    if untrained.models:
        held_back += " The history is too short to train a model, so a simple rule made the lists."
    steps = [
        Step(
            what=f"Keep {labelled(row.product_name, row.product_id)} in stock",
            where=f"On {counted(row.lists, 'list')}",
            money=row.money,
            sureness=f"{CHANCE(row.probability)} will buy it",
            address=address("product", row.product_id),
        )
        for row in first(run, BY_PRODUCT.rows, STEPS)
    ]
    when = "within 7 days" if total.timed else "at their next visit"
    return WeeklyTask(
        headline=f"Send {counted(total.shoppers, 'shopper')} their list",
        money=total.money,
        meaning=f"is what they are expected to spend on the listed products {when}",
        sureness=_sureness(run),
        steps=steps,
        held_back=held_back.strip(),
    )


def _sureness(run: Published) -> str:
    """Whether the lists' chances came true in the run's test."""
    promised = run.metric("model", "expected_hits_20")
    hits = run.metric("model", "hits_20")
    if promised is None or hits is None:
        return "The run could not test its chances."
    return f"In its test, a list was expected to make {promised:.2f} hits, and made {hits:.2f}."
