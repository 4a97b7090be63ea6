"""The graph IR that every importer produces and that the golden model and the compiler read."""
