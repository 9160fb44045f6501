"""Cobweb (Fisher 1987) with the numeric columns of Classit (Gennari, Langley and Fisher 1989)."""
