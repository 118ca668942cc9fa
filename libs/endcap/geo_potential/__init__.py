"""Geo potential: what a store would sell in each cell of a map, and where the chain gains most by opening one."""

from endcap.geo_potential.settings import GeoPotentialSettings
from endcap.geo_potential.tables import OUTPUTS
from endcap.lake.inputs import AREA_FEATURES, AREAS, DAILY_SALES, PLACES, PRODUCTS, REGIONS, STORES
from endcap.running.job import Job

JOB = Job(
    name="geo_potential",
    question="What would a store sell of this product here, also where we have no stores?",
    settings=GeoPotentialSettings,
    needs=(DAILY_SALES, STORES, AREA_FEATURES),
    uses=(AREAS, REGIONS, PLACES, PRODUCTS),
    facts=(DAILY_SALES,),
    outputs=OUTPUTS,
    reads={"shelf_state": ("shelf_history",)},
)
