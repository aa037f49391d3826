"""What every layer needs: time, days, marketplaces and text."""
