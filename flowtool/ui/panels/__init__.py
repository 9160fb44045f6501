"""The node palette, the help panel and the welcome view."""
