"""K-Means with size limits, must-link and cannot-link constraints."""
