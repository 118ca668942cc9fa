"""spark-submit [Spark's options] jobs/shelf_state.py --warehouse WAREHOUSE [--as-of DAY] [--conf FILE]"""

import sys

from endcap.cli import main

main(["run", "shelf_state", *sys.argv[1:]])
