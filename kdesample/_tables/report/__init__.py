"""How well synthetic rows match real ones."""
