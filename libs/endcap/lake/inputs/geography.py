"""The land, its people and its places."""

from dataclasses import replace

from endcap.lake.contract import Column, Rule, Table
from endcap.lake.inputs.columns import amount, identifier, one_of, position, text

_WHOLE = "right(geometry, 1) IN (')', '}')"
"""WKT and GeoJSON both end with a bracket, and a text that was cut off seldom does."""
_CUT_SHORT = "(a spreadsheet cuts a cell at 32,767 characters)"
_POLYGON = Rule(f"upper(geometry) LIKE '%POLYGON%' AND {_WHOLE}", f"must be a whole polygon {_CUT_SHORT}")
_POLYGON_OR_POINT = Rule(
    f"(upper(geometry) LIKE '%POLYGON%' OR upper(geometry) LIKE '%POINT%') AND {_WHOLE}",
    f"must be a point or a whole polygon {_CUT_SHORT}",
)
H3_ID = "^8[0-9a-fA-F]{14}$"
"""An area with such an id needs no geometry, since the id says where it is."""
_H3_CELL = Rule(f"cell RLIKE '{H3_ID}'", "must be an H3 cell in 15 hexadecimal digits, such as 862a1072fffffff")
_PLACED = Rule(
    f"geometry IS NOT NULL OR cell IS NOT NULL OR (lat + lon) IS NOT NULL OR area_id RLIKE '{H3_ID}'",
    "must come with a geometry, an H3 cell, or lat and lon",
)

REGIONS = Table(
    "regions",
    "The land for which potential is predicted. Without it, the land is where the statistics are",
    identifier("region_id", "The region"),
    Column("geometry", "string", "A polygon or multipolygon as WKT or GeoJSON, longitude first", rule=_POLYGON),
)
PLACES = Table(
    "places",
    "Points of interest",
    identifier("place_id", "The place"),
    Column("category", "string", "The kind of place, such as restaurant; competitor for a rival's store"),
    *position(optional=False),
    amount("count", "How many such places stand here; 1 if empty", optional=True),
)
AREAS = Table(
    "areas",
    "The polygons, H3 cells or points that statistics are kept for",
    replace(identifier("area_id", "The area"), rule=_PLACED),
    replace(
        text("geometry", "A polygon, multipolygon or point as WKT or GeoJSON, longitude first"), rule=_POLYGON_OR_POINT
    ),
    replace(text("cell", "An H3 cell of any resolution, for an area without a geometry"), rule=_H3_CELL),
    *position(optional=True),
)
AREA_FEATURES = Table(
    "area_features",
    "Statistics per area. The feature population is required",
    identifier("area_id", "The area. An H3 cell needs no row in areas"),
    identifier("feature", "The statistic's name"),
    Column("value", "double", "The statistic, in its own unit"),
    Column("aggregate", "string", "How areas combine", rule=one_of("aggregate", ("sum", "mean"))),
)
