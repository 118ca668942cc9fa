"""spark-submit [Spark's options] jobs/shopping_list.py --warehouse WAREHOUSE [--as-of DAY] [--conf FILE]"""

import sys

from endcap.cli import main

main(["run", "shopping_list", *sys.argv[1:]])
