"""Weights for a dictionary of densities, from rows that they have not seen."""
