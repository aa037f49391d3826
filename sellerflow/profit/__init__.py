"""What the seller earned. The figures are worked out by views in the warehouse, and read here."""
