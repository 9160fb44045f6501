"""The dialogs for databases."""
