"""The options of `endcap sites`, which are the keywords of `endcap.asking.sites.sites`."""

from endcap.cli._options import NewCommand


def add_to(command: NewCommand) -> None:
    sites = command("sites", "score new sites and closures from the latest run of geo_potential, without a new fit")
    add = sites.add_argument
    add("candidates", nargs="?", metavar="FILE", help="sites to score: lat and lon, and perhaps site_id or name")
    add(
        "--at",
        action="append",
        default=[],
        metavar="[NAME=]LAT,LON",
        help="one site; repeatable. South of the equator, write --at=-33.9,151.2",
    )
    add("--close", action="append", default=[], metavar="STORE_ID", help="a store that might close; repeatable")
    add("--together", action="store_true", help="all of it happens; by default each row is scored alone")
