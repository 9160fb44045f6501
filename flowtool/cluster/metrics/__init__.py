"""Internal and external clustering metrics."""
