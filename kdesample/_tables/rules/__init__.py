"""What holds in every row: found in the table or given by the user, and kept exactly."""
