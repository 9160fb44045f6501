"""Attribute selection: Weka's scores of single columns, and its correlation-based subset search."""
