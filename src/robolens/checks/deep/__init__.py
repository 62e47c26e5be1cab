"""What only the pictures themselves show."""
