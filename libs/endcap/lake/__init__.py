"""The lakehouse: Spark's session, the tables' contracts, and the warehouse that holds them."""
