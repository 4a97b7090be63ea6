"""Functions that add operators to the open graph."""
