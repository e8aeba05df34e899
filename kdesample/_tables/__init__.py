"""Real tables: columns and files to and from real vectors."""
