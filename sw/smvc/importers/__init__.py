"""Turn models of other formats into the graph IR."""
