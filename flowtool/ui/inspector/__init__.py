"""The inspector, which shows the status and parameters of the selected node."""
