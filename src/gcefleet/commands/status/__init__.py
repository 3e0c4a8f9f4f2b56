"""What a fleet is doing now. It only reads."""
