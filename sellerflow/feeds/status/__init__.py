"""Where feeds stand: counts, verdicts and summaries."""
