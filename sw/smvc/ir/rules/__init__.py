"""Each operator's rules: which operands and attributes it takes, and the shape and type of its result."""
