"""spark-submit [Spark's options] jobs/marketing_mix.py --warehouse WAREHOUSE [--as-of DAY] [--conf FILE]"""

import sys

from endcap.cli import main

main(["run", "marketing_mix", *sys.argv[1:]])
