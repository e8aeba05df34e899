"""The law of whole rows: its core, its steps, and the sweep of particles through them."""
