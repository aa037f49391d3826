"""The cost of goods, from a seller's own file or query."""
