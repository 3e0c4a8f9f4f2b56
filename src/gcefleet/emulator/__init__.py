"""A local Compute Engine API. Layers, outermost first: http, api, services, fleet, rules, world, catalog."""
