"""K-Means: Lloyd's algorithm, its initializations and its incremental form."""
