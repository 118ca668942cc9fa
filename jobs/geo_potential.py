"""spark-submit [Spark's options] jobs/geo_potential.py --warehouse WAREHOUSE [--as-of DAY] [--conf FILE]"""

import sys

from endcap.cli import main

main(["run", "geo_potential", *sys.argv[1:]])
