"""Terraform's vocabulary: values, attribute paths, schemas and diagnostics."""
