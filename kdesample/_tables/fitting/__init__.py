"""Fit the law of whole rows: their weights, the order of the columns, and the core."""
