"""Generators of synthetic data sets."""

lazy from flowtool.datasets.bank_customers import generate_bank_customers
lazy from flowtool.datasets.generators import GROUP_COLUMN, generate_blobs, generate_rings

__all__ = ["GROUP_COLUMN", "generate_bank_customers", "generate_blobs", "generate_rings"]
