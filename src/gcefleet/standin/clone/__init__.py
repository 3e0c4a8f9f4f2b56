"""Under `--clone`, a command works on a copy of real state, and must change nothing that is real."""
