"""The resource types and data sources: shared parts first, then one module or package for each family."""
