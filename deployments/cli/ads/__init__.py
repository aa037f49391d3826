"""The `sellerflow ads` commands."""
