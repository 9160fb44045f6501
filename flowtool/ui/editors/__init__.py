"""Editor widgets for node parameters."""
