"""Langevin and diffusion dynamics, on anything that has a score."""
