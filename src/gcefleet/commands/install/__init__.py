"""gcefleet install and uninstall."""
