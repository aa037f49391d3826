"""Reading listings back from Amazon."""
