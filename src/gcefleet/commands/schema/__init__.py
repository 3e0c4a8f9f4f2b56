"""`gcefleet schema`: the provider's schema as a file, and what breaks between two such files."""
