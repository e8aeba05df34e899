"""The law of one variable given those before it: a tree, whose depths are mixed by Q-aggregation."""
