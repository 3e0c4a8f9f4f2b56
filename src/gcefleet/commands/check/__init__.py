"""`gcefleet check`: the rules and the disruption preview, for a saved plan."""
