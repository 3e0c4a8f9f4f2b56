"""The `params` block of a resource whose only creation parameter is its tags."""

from gcefleet.declare import Block, Map


class TagParams(Block):
    resource_manager_tags = Map("Resource Manager tags to bind, as tagKeys/ID = tagValues/ID.")
