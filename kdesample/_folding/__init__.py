"""Bounds and periods: a mixture whose draws are reflected or wrapped into a box."""
