"""Export of a model, with its preprocessing steps, as one SELECT statement."""
