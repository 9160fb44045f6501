"""The sections of a report, with one module for each kind of result."""
