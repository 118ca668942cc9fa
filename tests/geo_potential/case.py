"""A simulated retailer with stores in the west, and none in the east."""

import numpy as np
import pandas as pd
import shapely

AS_OF = "2025-03-30"
SUNDAYS = pd.date_range(end=AS_OF, periods=8, freq="7D")
WEST, EAST = shapely.box(10, 48, 11.2, 48.8), shapely.box(11.2, 48, 11.6, 48.8)
PRODUCTS = pd.DataFrame(
    {"product_id": ["007", "gin", "rum"], "brand": ["Bond's", "Bond's", "Reef"], "manufacturer": "Stills"}
)


def tiny_case(seed=0):
    """Sales rise with the root of an area's population, and with its income. Its north-east corner is empty."""
    rng = np.random.default_rng(seed)
    lon, lat = (axis.ravel() for axis in np.meshgrid(np.arange(100, 116) / 10, np.arange(480, 488) / 10))
    ids = np.array([f"a{i}" for i in range(len(lon))])
    population = np.where((lon > 11.25) & (lat > 48.45), 0, rng.lognormal(8, 1.2, len(ids)).round())
    income = rng.normal(30_000, 5_000, len(ids))
    features = {"population": (population, "sum"), "income": (income, "mean"), "rain": (rng.random(len(ids)), "mean")}

    home = np.tile(rng.choice(np.flatnonzero(lon < 11.15), 70, replace=False), 2)[:90]
    stores = pd.DataFrame({"store_id": [f"s{i}" for i in range(90)], "lat": lat[home] + 0.05, "lon": lon[home] + 0.05})
    rate = np.sqrt(population[home]) * np.exp((income[home] - 30_000) / 12_000)
    sales = stores[["store_id"]].assign(rate=rate).merge(PRODUCTS[["product_id"]], how="cross")
    sales["units"] = np.ceil(sales.pop("rate") * rng.lognormal(0, 0.2, len(sales)))
    sales = sales.merge(pd.DataFrame({"date": SUNDAYS}), how="cross")

    places = pd.DataFrame({"lat": lat + 0.04, "lon": lon + 0.06, "size": population / 400})
    places = places.merge(pd.DataFrame({"category": ["bar", "school's `gate`"]}), how="cross")
    places = places.assign(place_id=places.index.astype(str), count=rng.poisson(places.pop("size")))
    return {
        "regions": pd.DataFrame({"region_id": ["west", "east"], "geometry": [WEST.wkt, shapely.to_geojson(EAST)]}),
        "areas": pd.DataFrame(
            {"area_id": ids, "geometry": shapely.to_wkt(shapely.box(lon, lat, lon + 0.1, lat + 0.1))}
        ),
        "area_features": pd.concat(
            pd.DataFrame({"area_id": ids, "feature": name, "value": value, "aggregate": aggregate})
            for name, (value, aggregate) in features.items()
        ),
        "places": places,
        "stores": stores,
        "products": PRODUCTS,
        "daily_sales": sales.assign(sales_value=2 * sales.units),
    }
