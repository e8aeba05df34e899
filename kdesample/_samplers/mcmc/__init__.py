"""Markov chains at one noise level."""
