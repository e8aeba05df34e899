"""Samplers that lower the noise from pure noise to the data."""
