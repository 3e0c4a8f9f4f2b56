"""The gcefleet command."""
