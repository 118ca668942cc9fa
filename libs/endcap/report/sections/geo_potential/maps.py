"""The panel of one item: its map, what drives its sales, and its best sites."""

from endcap.report.features import drivers, place_feature
from endcap.report.hexmap import HexMap
from endcap.report.parts import Choice, Map, PagePanel, Part
from endcap.report.published import Published
from endcap.report.rows import ITEMS, MOST_BACKGROUND, Rows
from endcap.report.sections.geo_potential.shared import BY_ITEM, with_item_order
from endcap.report.sections.geo_potential.sites import new_sites

DRIVERS = 8
"""So many features are shown for an item."""
MOST_MAP_ROWS = 300_000
"""Of all items' maps together, with a row for each item and hexagon."""


def map_panel(run: Published) -> PagePanel:
    """For the chosen item: its map, what drives it, and its best sites."""
    sites = new_sites(run)
    strongest = with_item_order(f"(SELECT * FROM {{geo_drivers}} d WHERE rank <= {DRIVERS})")
    causes = Rows(
        title="What drives sales",
        sql=strongest,
        order=f"{BY_ITEM}, rank",
        whole=ITEMS,
        most=MOST_BACKGROUND,
    )
    why = drivers(causes, "What drives it", place_feature, "SHAP values: 0.1 moves sales by 10%.")
    parts: list[Part] = [why, sites]
    hex_map = HexMap.of(run, "{geo_potential}")
    if hex_map:
        hexagons = Rows(
            title="Maps",
            sql=with_item_order(hex_map.means("{geo_potential}")),
            order=f"{BY_ITEM}, hexagon",
            whole=ITEMS,
            most=MOST_MAP_ROWS,
            frames={"hexagons": hex_map.hexagons},
        )
        picture = Map(
            rows=hexagons,
            sites=sites.rows,
            title="A typical store's sales a week",
            land=hex_map.land,
            note=hex_map.note,
        )
        parts.insert(0, picture)
    return PagePanel("Where it would sell", "The items that sell most come first.", parts, Choice("Item", "item"))
