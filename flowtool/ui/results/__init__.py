"""Views of node results."""
