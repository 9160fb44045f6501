"""Chunked reading, tokenizing and writing, shared by CSV and ARFF."""
