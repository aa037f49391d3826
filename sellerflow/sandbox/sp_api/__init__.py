"""The Selling Partner API: feeds, listings and finances."""
