"""The provider: its configuration, the life cycle of its resources, and the plugin's entry point."""
