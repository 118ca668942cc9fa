"""The lakehouse: the two engines, the tables' contracts, and the warehouse that holds them."""
