"""What only reads the store."""
