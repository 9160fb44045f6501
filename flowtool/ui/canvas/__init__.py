"""The canvas on which a flow is edited."""
