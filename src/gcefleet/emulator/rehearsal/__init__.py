"""Setting the scene: one vocabulary, spoken by scenario files and by the control API."""
