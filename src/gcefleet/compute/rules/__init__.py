"""What spans the families: rules of VMs and templates, and the review of a change by all rules and previews."""
