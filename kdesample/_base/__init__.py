"""Plumbing that knows nothing of densities: checks, limits, progress bars and safe writes."""
