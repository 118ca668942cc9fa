"""The models, on arrays and frames. Nothing here knows the engine or the run.

The grid:    `shapes` reads outlines, `cutting` and `apportion` share areas among cells, and `tiles` and `surroundings`
             work out each cell's `features`. `earth` and `hexagons` hold the geometry.
The market:  `market` has Huff's formula, which `market_layout` evaluates and `market_fit` fits. `sharing` judges how
             far to believe it. `market_learning` joins these into a `network`, which a `scenario` then changes.
The map:     `potential` blends the market, a baseline and the regression kriging of `ensemble`, whose parts are
             `design`, `selection`, `trends` and `kriging`. `calibration` and `explain` say how sure it is, and why.

Points come in two forms. `lon_lat` is points by longitude and latitude, in degrees. `xyz` is points by three axes
from the earth's centre, in kilometres. A `position` is a row's number in an array.
"""
