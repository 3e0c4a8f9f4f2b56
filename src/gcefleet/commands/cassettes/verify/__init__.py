"""Judges the emulator: plays a cassette against it, and lists where the two differ."""
