"""The matplotlib figure that charts draw on, and its export to pixels or files."""
