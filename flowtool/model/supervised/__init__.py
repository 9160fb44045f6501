"""Classification and regression models."""
