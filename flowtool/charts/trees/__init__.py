"""The diagram of a decision tree."""
