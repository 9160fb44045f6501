"""The clustering model and the columns that it adds to a table."""
