"""Telling a quota from a stockout. Both leave a VM uncreated, but only one passes with time."""

_QUOTA = "This is the project's quota, not a shortage at Google, so trying again will not help. Raise it, or use less."
_STOCKOUT = "Google is out of this capacity for now. It is not a quota: try later, or another zone or machine type."


def advice(code: str) -> str:
    """What to do about an error code or reason, as a new paragraph. Empty for any other kind of error."""
    if code in ("QUOTA_EXCEEDED", "quotaExceeded"):
        return f"\n\n{_QUOTA}"
    return f"\n\n{_STOCKOUT}" if "RESOURCE_POOL_EXHAUSTED" in code else ""
