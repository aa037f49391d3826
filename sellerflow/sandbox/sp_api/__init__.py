"""The Selling Partner API: feeds, listings, reports, FBA stock and finances."""
