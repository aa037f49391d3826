"""The `sellerflow feeds` commands."""
