"""The law of whole rows."""
