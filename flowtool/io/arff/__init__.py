"""The ARFF reader and writer."""
