"""The two models, on arrays and frames alone: one for single units, and one for shelves of like units.

A day is a number: 0 is the run's day and -1 the day before.
"""
