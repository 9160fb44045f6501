"""An open flow: its undo history, runs and autosave."""
