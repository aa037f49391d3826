"""Stock, prices and listings: record what is wanted, and send what differs."""
