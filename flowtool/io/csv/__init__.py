"""The CSV reader and writer."""
