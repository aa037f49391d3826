"""Account names in the warehouse: which seller each stands for, and which tables hold them."""
