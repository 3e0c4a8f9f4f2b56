"""What each command does. Its arguments are in gcefleet.cli."""
