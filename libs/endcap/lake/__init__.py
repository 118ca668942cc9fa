"""The lakehouse: the two engines, the tables' contracts, and the warehouse that holds them.

Where code runs     `engine` chooses, `embedded` and `jvm` start one, and `session` opens a warehouse on it.
Where tables are    `location`, `warehouse`, `folder` and `commits`.
What tables hold    `contract` says how a table is declared, and `inputs` declares those that users fill.
A user's rows       `conform` types them and `checks` counts their faults. `merging` joins them to stored rows.
"""
