"""What the warehouse keeps of feeds, and the transactions that change it."""
