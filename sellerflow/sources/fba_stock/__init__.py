"""Stock in Amazon's warehouses, read once a day for each pool of marketplaces."""
