"""A script for Python and spark-submit that calls one verb: call.py VERB ARGUMENTS KEYWORDS, the last two as JSON."""

import json
import sys

import endcap

verb = getattr(endcap, sys.argv[1])
arguments = json.loads(sys.argv[2])
keywords = json.loads(sys.argv[3])
verb(*arguments, **keywords)
