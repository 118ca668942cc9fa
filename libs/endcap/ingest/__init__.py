"""Users' files into input tables. Start reading in `loading`.

1. `folders` finds each table's `files`, and `ordering` puts the oldest first.
2. A module in `readers` gives their `Raw` cells, and `wide` turns a column per channel or day into rows.
3. `surveying` types the cells with `lake.conform`, and `preparing` parts the good rows from the bad.
4. `lake.merging` works out what the good rows change.
5. `loading` stores them, `rejects` sets the bad ones aside, and `outcome` tells the user.
"""
