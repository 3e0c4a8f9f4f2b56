"""A local Compute Engine API. Layers, outermost first: http, api, scenarios, services, fleet, rules, world, catalog."""
