"""Text cells as the numbers, dates and booleans that they spell."""
