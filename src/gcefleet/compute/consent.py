"""What the parts of a replacement tell each other, so that it costs no data that nobody agreed to lose."""

from gcefleet.compute.resource import Managed
from gcefleet.compute.session import Session
from gcefleet.model import Json
from gcefleet.terraform.values import Diagnostic, Path, error, show


def has_consent(config: Managed) -> bool:
    """The provider's default is nobody's word about this resource."""
    return bool(config[Managed.deletion_policy] == "DELETE")


def needs_consent(cause: Path, loss: str, other_way: str = "") -> Diagnostic:
    detail = (
        f"A change of {show(cause)} {loss}. To accept that, write "
        f'deletion_policy = "DELETE" in this resource, or name it with -replace.{other_way}'
    )
    return error("The change would erase a disk", detail, cause)


def to_attach_again(disk_path: str, session: Session) -> dict[str, Json]:
    """By the path of each VM: the attachment that this apply took away to replace the disk."""
    return session.shared.one(("to attach again", disk_path), dict)
