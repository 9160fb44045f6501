"""The Excel reader and writer."""
