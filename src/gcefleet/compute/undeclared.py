"""Settings that only some releases of the official provider have, so that users of the others set them by hand."""

from typing import Any

from gcefleet.model import Block, Field


def overlook_undeclared(found: Block, prior: Block | None, *fields: Field[Any]) -> None:
    """Keeps them out of state until a configuration or an import puts them there, or a plan would remove them."""
    for field in filter(None, map(found.variant_of, fields)):
        if prior is not None and not field.computed and field.essence(prior[field]) is None:
            found[field] = prior[field] or field.zero()
