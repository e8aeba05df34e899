"""One column at a time: its kind, its levels or grid, and its map to normal scores."""
