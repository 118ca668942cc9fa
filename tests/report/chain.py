"""A small chain's published answers, written by hand, so that a test knows each figure that the report must show."""

import h3
import numpy as np
import pandas as pd

from tests.warehouses import fill, publish

AS_OF = pd.Timestamp("2025-10-15")
STORES = [f"s{number}" for number in range(30)]
PRODUCTS = [f"p{number}" for number in range(12)]
CELLS = sorted(h3.k_ring(h3.geo_to_h3(48.0, 11.0, 6), 6))
REPORT_DAY = AS_OF - pd.Timedelta(days=20)
HOSTILE = "=A1<a href=x>'{x}</script><script>window.ran=1</script>"


def every(**columns):
    """A row for each combination of the values."""
    return pd.MultiIndex.from_product(columns.values(), names=list(columns)).to_frame(index=False)


def catalogue():
    names = ["Green tea", "Crème fraîche", HOSTILE, *(f"Article {one}" for one in PRODUCTS[3:])]
    towns = ["Zürich Süd", HOSTILE, *(f"Town {number}" for number in range(2, 30))]
    return {
        "products": pd.DataFrame({"product_id": PRODUCTS, "name": names, "category": ["Drinks", "Dairy"] * 6}),
        "stores": pd.DataFrame({"store_id": [*STORES, "Quiet/1"], "name": [*towns, "Quiet town"]}),
        "regions": pd.DataFrame(
            {"region_id": [HOSTILE], "geometry": "POLYGON((10.5 47.7,11.5 47.7,11 48.3,10.5 47.7))"}
        ),
    }


def shelves():
    actions = every(store_id=STORES, product_id=PRODUCTS)
    actions = actions.assign(
        state="backroom",
        probability=0.6,
        cause_known=actions.product_id != "p3",
        p_trouble=np.where(actions.product_id == "p0", 0.95, 0.7),
        since=AS_OF - pd.Timedelta(days=3),
        evidence="No sale for 3 days. On 2025-10-13, driver reported in_backroom.",
        action="Pack out from the backroom",
        owner="store",
        units_at_stake=4.0,
        value_at_stake=np.arange(360.0, 0, -1),
    )
    days = every(store_id=["s0"], product_id=["p0", "p1"], date=pd.date_range(end=AS_OF, periods=60))
    is_bare = (days.date > AS_OF - pd.Timedelta(days=3)).astype(float)
    reports = np.where(days.date == REPORT_DAY, f"{HOSTILE}: on_shelf", "")
    days = days.assign(units=5 - 5 * is_bare, expected_units=5.0, p_backroom=is_bare, p_healthy=1 - is_bare)
    states = pd.DataFrame({"store_id": ["s0", "s29"], "product_id": "p4", "date": AS_OF, "judged": [True, False]})
    states = states.assign(p_out_at_close=[0.9, 0], ran_out_hour=[14, None], units=6.0, lost_after_running_out=3.0)
    return {
        "shelf_actions": actions,
        "shelf_timelines": days.assign(reports=reports),
        "shelf_states": states,
    }


def lists():
    shoppers = pd.DataFrame({"shopper_id": [f"{name}@mail.example" for name in "abcdefg"], "store_id": "s0"})
    profiles = shoppers.assign(status=["Active"] * 6 + ["Gone"], measurable=True, visits=9, days_since_visit=0)
    rows = shoppers.merge(pd.DataFrame({"rank": [1, 2], "product_id": ["p0", "p1"]}), "cross")
    rows = rows.assign(
        probability=0.5, expected_value=10.0, value_at_stake=4.0, reason="Bought 5 times, most recently today"
    )
    rows["replaces_product_id"] = np.where(rows.index.isin([0, 2]), "p2", None)
    pivot = every(level=["category"], subject=["Drinks", "Dairy"], days_from=[0, 8], score_from=[0.0, 0.1])
    return {
        "shopping_lists": rows,
        "shopper_profiles": profiles.assign(basket_size=3.0, p_visit=0.4),
        "store_lists": every(store_id=["s0"], rank=[1], product_id=["p5"]).assign(probability=0.2),
        "repurchase_pivot": pivot.assign(
            days_to=pivot.days_from + 7, score_to=pivot.score_from + 0.1, shoppers=range(1, 9), expected_buyers=0.5
        ),
    }


def land():
    items = pd.DataFrame({"level": "product", "item_id": ["p0", "p1"], "mean_sales": [50.0, 20.0]})
    cells = pd.DataFrame(
        {"cell": CELLS, "region_id": HOSTILE, "weekly_sales_per_store": np.linspace(10, 90, len(CELLS))}
    )
    cells["lat"], cells["lon"] = np.array([h3.h3_to_geo(cell) for cell in CELLS]).T
    cells = cells.assign(low=8.0, high=100.0, applicable=cells.index % 5 > 0, observed=cells.index % 20 == 1)
    sites = pd.concat([cells[[*cells][:6]][1:4].assign(item_id="p0"), cells[[*cells][:6]][61:63].assign(item_id="p1")])
    sites = sites.assign(level="product", rank=[1, 2, 3, 1, 2], net_weekly_sales=[70.0, 60, 50, 40, 30], high=100.0)
    sites = sites.assign(net_low=20.0, net_high=95.0, losing_stores=[["s0", "site 1"]] * 5)
    gaps = items[:1].assign(store_id="s0", cell=CELLS[1], weekly_sales=3.0, potential=11.0, weekly_gap=8.0)
    return {
        "geo_models": items.assign(model="all_features", cells=30),
        "geo_potential": items.merge(cells, "cross"),
        "geo_opportunities": sites.assign(losing_weekly_sales=[[12.0, 11.0]] * 5).reset_index(drop=True),
        "geo_drivers": items.assign(rank=1, feature="population", importance=0.2, direction=0.9),
        "geo_store_gaps": gaps.assign(below_interval=True),
        "geo_market": pd.DataFrame({"sharing": ["unknown"]}),
    }


def media():
    channels = every(market=["North", "South"], channel=["tv", "search", HOSTILE])
    # The channels' order by spend differs between the markets.
    channels = channels.assign(spend=[900.0, 500, 100, 50, 200, 300], roi=[3.0, 9, 0.5, 2, 1.5, 1], converged=True)
    channels = channels.assign(roi_low=channels.roi - 0.25, roi_high=channels.roi + 0.5)
    follows_demand = channels.index == 1
    budget = channels.assign(current_spend=channels.spend, current_sales=channels.spend * channels.roi)
    budget = budget.assign(planned_spend=[950.0, 500, 50, 50, 200, 300], gain=[150.0, 0, -25, 0, 0, 0])
    budget = budget.assign(gain_low=budget.gain * 0.8, gain_high=budget.gain * 1.2, market_gain=[125.0] * 3 + [0] * 3)
    budget = budget.assign(market_gain_low=budget.market_gain * 0.8, market_gain_high=budget.market_gain * 1.6)
    curves = channels.drop(columns="spend").merge(pd.DataFrame({"spend": [0.0, 500, 1000]}), "cross")
    weeks = pd.DataFrame({"date": pd.date_range("2025-08-04", periods=14, freq="7D")})
    fit = every(market=["North", "South"], date=weeks.date).assign(baseline=80.0, predicted=100.0, low=90.0, high=110.0)
    return {
        "media_channels": channels.assign(follows_demand=follows_demand),
        "media_budget": budget.assign(
            planned_sales=budget.current_sales + budget.gain,
            note=np.where(follows_demand, "held: follows demand", None),
        ),
        "media_experiments": channels[follows_demand].assign(weeks=4, extra_spend=-40.0, roi_error=0.3, settles=True),
        "media_curves": curves.assign(extra_sales=curves.spend * curves.roi),
        "media_fit": fit.assign(forecast=fit.date > AS_OF, actual=np.where(fit.date > AS_OF, np.nan, 101)),
        "media_contributions": channels.merge(weeks, "cross").assign(contribution=7.0),
    }


def stock():
    outlook = pd.DataFrame({"store_id": "s0", "product_id": ["p6", "p7"], "category": ["Drinks", "Dairy"]})
    outlook = outlook.assign(like_units=True, on_hand=300.0, discount=0.0, expected_left=120.0, deepest_tried=0.5)
    outlook = outlook.assign(
        action="hold",
        next_markdown_on=[pd.Timestamp("2025-10-23"), None],
        gain=[400.0, 0],
        gain_low=[150.0, 0],
        gain_high=[700.0, 0],
        reason=["A markdown earns more than it gives away", "Its category has tried no markdowns"],
    )
    plan = outlook[["store_id", "product_id", "category"]][:1].merge(pd.DataFrame({"step": [0, 1, 2]}), "cross")
    plan = plan.assign(starts_on=pd.to_datetime(["2025-10-16", "2025-10-23", "2025-11-06"]), discount=[0, 0.2, 0.4])
    units = pd.DataFrame(
        {
            "unit_id": ["to clear", "to mark down", "to send", "one of many"],
            "product_id": ["p8", "p4", "p10", "p6"],
            "action": ["clear", "mark down", "send to shelf", "mark down"],
            "discount_needed": [None, 0.5, 0.6, 0.2],
            "beyond_tried": [False, False, True, False],
            "new_discount": [0.7, 0.5, 0.0, 0.2],
        }
    )
    units = units.assign(store_id="s0", category="Drinks", list_price=100.0, discount=0.0, deepest_tried=0.5)
    units = units.assign(p_sold=0.2, p_low=0.1, p_high=0.3, value_at_risk=80.0)
    return {"stock_outlook": outlook, "markdown_plan": plan, "sell_through": units}


def answers():
    return {
        "shelf_state": shelves(),
        "shopping_list": lists(),
        "geo_potential": land(),
        "marketing_mix": media(),
        "sell_through": stock(),
    }


def published(path, jobs):
    fill(path, catalogue())
    for job, tables in jobs.items():
        publish(path, job, AS_OF, tables)
    return path
