"""Finding the one resource that a data source asks for."""

import json
from datetime import datetime

from gcefleet.client.errors import ApiError
from gcefleet.declare import Bool, Json, Str
from gcefleet.declare.checks import matches
from gcefleet.resources.base import DataSource
from gcefleet.resources.session import Session
from gcefleet.values.diagnostics import DiagnosticError

BARE_NAME = matches(r"[^/]+", "a name, not a link")


class Filtered(DataSource):
    filter = Str("A Compute Engine list filter. It must match one, unless `most_recent` is set.", local=True)
    most_recent = Bool("Take the newest of those that the filter matches.", local=True)

    async def sole_match(self, path: str, session: Session) -> Json:
        try:
            found = await session.compute.list(path, params={"filter": self.filter})
        except ApiError as failure:
            if failure.status == 400:
                raise DiagnosticError("Invalid filter", str(failure), ("filter",)) from None
            raise
        if len(found) == 1 or (found and self.most_recent):
            return max(found, key=lambda item: datetime.fromisoformat(item["creationTimestamp"]))
        advice = " Narrow it, or set most_recent = true." if found else ""
        detail = f"The filter {json.dumps(self.filter)} matches {len(found)} of {path}.{advice}"
        raise DiagnosticError("The filter must match exactly one", detail, ("filter",))
