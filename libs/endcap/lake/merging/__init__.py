"""Working out what new rows change in a table, so that only those days are written again, or none.

The stored rows of the new rows' days are put beside them as one more file, the oldest. For each key, the newest file
that has it wins, and a column that it lacks comes from the newest file that does not. Start reading in `plan`.
"""
