"""Draw and complete rows of a fitted table, under conditions, and turn them into cells."""
