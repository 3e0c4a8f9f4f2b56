"""What the newest official providers have on our types, and we lack."""
