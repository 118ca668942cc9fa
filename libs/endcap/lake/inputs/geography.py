"""The land, its people and its places."""

from endcap.lake.contract import Column, Rule, Table
from endcap.lake.inputs.columns import (
    amount,
    identifier,
    one_of,
    position,
)

_SHAPE = Rule(
    "upper(geometry) LIKE '%POLYGON%' AND right(geometry, 1) IN (')', '}')",
    "must be a whole polygon (a spreadsheet cuts a cell at 32,767 characters)",
)
_GEOMETRY = Column("geometry", "string", "A polygon or multipolygon as WKT or GeoJSON, longitude first", rule=_SHAPE)

REGIONS = Table(
    "regions", "The land for which potential is predicted", identifier("region_id", "The region"), _GEOMETRY
)
PLACES = Table(
    "places",
    "Points of interest",
    identifier("place_id", "The place"),
    Column("category", "string", "The kind of place, such as restaurant"),
    *position(optional=False),
    amount("count", "How many such places stand here; 1 if empty", optional=True),
)
AREAS = Table("areas", "The polygons that statistics are kept for", identifier("area_id", "The area"), _GEOMETRY)
AREA_FEATURES = Table(
    "area_features",
    "Statistics per area. The feature population is required",
    identifier("area_id", "The area"),
    identifier("feature", "The statistic's name"),
    Column("value", "double", "The statistic, in its own unit"),
    Column("aggregate", "string", "How areas combine", rule=one_of("aggregate", ("sum", "mean"))),
)
