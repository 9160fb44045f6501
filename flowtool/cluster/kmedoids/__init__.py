"""K-Medoids by FasterPAM."""
