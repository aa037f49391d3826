"""Recording the values that a seller wants on Amazon."""
