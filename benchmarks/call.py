"""A script for Python and spark-submit that calls one verb: call.py VERB ARGUMENTS KEYWORDS, the last two as JSON."""

import json
import sys

import endcap

getattr(endcap, sys.argv[1])(*json.loads(sys.argv[2]), **json.loads(sys.argv[3]))
