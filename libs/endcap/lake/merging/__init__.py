"""Working out what new rows change in a table, so that only those days are written again, or none.

The stored rows of the new rows' days are put beside them as one more file, the oldest. For each key, the newest file
that has it wins, and a column that it lacks comes from the newest file that does not. Start reading in `plan`.

1. `incoming` holds the new rows, and `matching` puts the stored ones beside them.
2. `triage` settles the stores' days that are wholly new or wholly unchanged.
3. `matching` finds the winners among the rest, key by key, and `changes` counts what they change.
4. `days` writes the condition for the stored rows that are to be replaced.
"""
