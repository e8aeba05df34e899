"""The one schema of saved and pickled models, and the migrations from its earlier formats."""
