"""From rows to a mixture: build a dictionary of KDEs, and aggregate it."""
