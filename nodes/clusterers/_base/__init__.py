"""Base classes and helpers of the clusterer nodes."""
