"""Files into input tables."""
