"""spark-submit [Spark's options] jobs/sell_through.py --warehouse WAREHOUSE [--as-of DAY] [--conf FILE]"""

import sys

from endcap.cli import main

main(["run", "sell_through", *sys.argv[1:]])
