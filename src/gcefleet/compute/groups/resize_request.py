"""Requests for a number of VMs, which a group creates all at once when there is capacity."""

from typing import ClassVar

from gcefleet.client.errors import ApiError
from gcefleet.compute.groups.configs import PartOfGroup
from gcefleet.compute.groups.members import group_path
from gcefleet.compute.links import Name
from gcefleet.compute.resource import Collected, Regional, Zonal
from gcefleet.compute.session import Session, Verb
from gcefleet.model import Block, Codec, Int, Json, Many, Map, One, Str


class Reason(Block):
    domain = Str("Service that gave the reason.", mode="output")
    reason = Str("The reason, as a constant.", mode="output")
    metadatas = Map("Further facts.", mode="output")


class HelpLink(Block):
    description = Str("What the page offers.", mode="output")
    url = Str("Its address.", mode="output")


class Help(Block):
    links = Many(HelpLink, "Pages that help.", mode="output")


class LocalizedMessage(Block):
    locale = Str("Language of the message.", mode="output")
    message = Str("The message.", mode="output")


class Quota(Block):
    metric_name = Str("What the quota counts.", mode="output")
    limit_name = Str("Name of the limit.", mode="output")
    dimensions = Map("Where it applies.", mode="output")
    limit = Int("The limit now.", mode="output")
    future_limit = Int("The limit that is being rolled out.", mode="output")
    rollout_status = Str("Progress of the rollout.", mode="output")


class Detail(Block):
    error_info = One(Reason, "The cause.", mode="output")
    help = One(Help, "Where to read more.", mode="output")
    localized_message = One(LocalizedMessage, "The error in words.", mode="output")
    quota_info = One(Quota, "The quota that was exceeded.", mode="output")


class Error(Block):
    code = Str("Kind of error.", mode="output")
    location = Str("Field at fault.", mode="output")
    message = Str("What went wrong.", mode="output")
    error_details = Many(Detail, "More about it.", mode="output")


class Errors(Block):
    errors = Many(Error, "Each error.", mode="output")


class Attempt(Block):
    error = One(Errors, "Why it did not get the VMs.", mode="output")


class RequestStatus(Block):
    error = One(Errors, "Why the request failed for good.", mode="output")
    last_attempt = One(Attempt, "The latest try of a request that is still waiting.", mode="output")


class NoneIfEmpty(Codec):
    def decode(self, value: Json) -> Json | None:
        return value or None


CANCEL = Verb("resizeRequests", "cancel")
_FINAL = ("SUCCEEDED", "FAILED", "CANCELLED")


class RunDuration(Block):
    seconds = Str("Whole seconds, from 10 minutes to 7 days.", mode="required")
    nanos = Int("Nanoseconds on top of `seconds`.")


class ResizeRequest(Collected, PartOfGroup):
    collection = CANCEL.collection
    timeouts: ClassVar = {"create": 20, "delete": 20}
    omits = (Collected.self_link,)

    instance_group_manager = Str("Name of the group, or a link to it.", mode="required", api=None, wire=Name())
    resize_by = Int("Number of VMs to add.", mode="required")
    requested_run_duration = One(RunDuration, "How long the VMs run before they are deleted.")
    # A new request would go to the back of the queue, or add its VMs a second time.
    description = Str("Free text.", pinned=True)

    creation_timestamp = Str("When it was created.", mode="output")
    state = Str("ACCEPTED while it waits, then SUCCEEDED, FAILED or CANCELLED.", mode="output")
    status = One(RequestStatus, "Its errors at the last read.", mode="output", wire=NoneIfEmpty())

    def group_link(self) -> str:
        return self.instance_group_manager

    def path(self) -> str:
        return f"{group_path(self.scope_path(), self.instance_group_manager)}/{self.collection}/{self.name}"

    async def delete(self, session: Session) -> None:
        """Only a finished request can be deleted, and it may finish at any moment. Its VMs stay."""

        async def state() -> str:
            return str((await self.fetch(session) or {"state": "CANCELLED"})["state"])

        async def finished() -> bool | None:
            if (now := await state()) == "ACCEPTED":
                try:
                    await session.call(CANCEL, self.path())
                except ApiError:
                    if await state() == "ACCEPTED":
                        raise
            return now in _FINAL or None

        await session.compute.poll(finished, f"{self.path()} to finish or be cancelled")
        await super().delete(session)


class ZonalResizeRequest(Zonal, ResizeRequest):
    """Queues for VMs that a zonal group gets all at once."""

    terraform = "google_compute_resize_request"
    id_forms = (
        "projects/{project}/zones/{zone}/instanceGroupManagers/{instance_group_manager}/resizeRequests/{name}",
        "{project}/{zone}/{instance_group_manager}/{name}",
        "{zone}/{instance_group_manager}/{name}",
        "{instance_group_manager}/{name}",
    )
    identity = (Collected.name, ResizeRequest.instance_group_manager, Zonal.zone, Zonal.project)


class RegionalResizeRequest(Regional, ResizeRequest):
    """Queues for VMs that a regional group gets all at once."""

    terraform = "google_compute_region_resize_request"
    id_forms = (
        "projects/{project}/regions/{region}/instanceGroupManagers/{instance_group_manager}/resizeRequests/{name}",
        "{project}/{region}/{instance_group_manager}/{name}",
        "{region}/{instance_group_manager}/{name}",
        "{instance_group_manager}/{name}",
    )
    identity = (Collected.name, ResizeRequest.instance_group_manager, Regional.region, Regional.project)
