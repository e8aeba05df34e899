"""A table as plain arrays, and its passage from and to NumPy, pandas and Polars."""
