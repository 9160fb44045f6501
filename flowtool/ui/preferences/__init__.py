"""User preferences and their dialog."""
