"""Requests for capacity at a later date, calendar mode included."""

from datetime import timedelta
from typing import Self

from gcefleet.compute.capacity.reservation import (
    INSTANT,
    Accelerators,
    LocalSsd,
    Reserved,
    Shape,
    Sharing,
    Span,
    instant,
)
from gcefleet.compute.links import Link, Url
from gcefleet.compute.resource import usual_ids
from gcefleet.compute.updates import MaskedPatch
from gcefleet.model import Block, Bool, Enum, Int, Json, Many, Map, One, Place, Plan, SetOf, Str, StrList
from gcefleet.model.checks import at_most_one, one_of
from gcefleet.terraform.values import UNKNOWN


class TimeWindow(Block):
    start_time = Str("RFC 3339 time at which the capacity is delivered.", mode="required", wire=INSTANT)
    end_time = Str("RFC 3339 time at which the period ends.", wire=INSTANT)
    duration = One(Span, "Length of the period.")

    rules = (at_most_one(end_time, duration),)

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        # Google turns a duration into an end time.
        if prior and prior.duration and not prior.end_time and self._lasts(prior.duration):
            self.end_time, self.duration = "", prior.duration

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior and self.duration and self[TimeWindow.start_time] == prior.start_time and prior._lasts(self.duration):
            self.raw |= prior.raw  # An import has only the end time.

    def _lasts(self, span: Span) -> bool:
        start, end = instant(self.start_time), instant(self.end_time)
        if not (start and end and span.seconds.isdigit()):
            return False
        return abs(end - start - timedelta(seconds=int(span.seconds))) < timedelta(seconds=1)


class FutureAccelerators(Accelerators):
    accelerator_type = Accelerators.accelerator_type.but(mode="optional")
    accelerator_count = Accelerators.accelerator_count.but(mode="optional")


class FutureSsd(Block):
    disk_size_gb = Str("Size of the disk in GB.")
    interface = LocalSsd.interface.but(default=None, mode="server")


class FutureShape(Block):
    machine_type = Shape.machine_type.but(mode="optional")
    min_cpu_platform = Shape.min_cpu_platform.but()
    location_hint = Shape.location_hint.but(mode="optional")
    # Some machine types bring these along, and Google then lists them.
    guest_accelerators = Many(FutureAccelerators, "GPUs of each VM.", mode="server")
    local_ssds = Many(FutureSsd, "Local SSDs of each VM.", mode="server")
    maintenance_freeze_duration_hours = Int("Hours after creation in which a VM gets no maintenance.", beta=True)
    maintenance_interval = Enum("PERIODIC gathers maintenance into fewer events.", ("PERIODIC",), beta=True)


class FutureVms(Block):
    total_count = Str("Number of VMs.")
    instance_properties = One(FutureShape, "Shape of the VMs.", mode="server")
    source_instance_template = Str("Template that gives the shape.", wire=Link("instanceTemplates"))

    def adjust(self, prior: Self | None, config: Self) -> None:
        template = FutureVms.source_instance_template
        if prior and self[template] and self[template] != prior[template] and not config.instance_properties:
            self[FutureVms.instance_properties] = UNKNOWN

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        if self.source_instance_template:
            body.pop("instanceProperties", None)  # Google filled them in, and takes only one of the two.
        return body


class FutureSharing(Sharing):
    share_type = Sharing.share_type.but(
        replace=lambda old, new: (old or "LOCAL") != (new or "LOCAL"),
        caveat="Another kind of sharing replaces it, if allowed.",
    )


class Chips(Block):
    accelerator_type = Str("Link to the kind of accelerator.")
    accelerator_count = Int("Number of accelerators.")


class ReservedResource(Block):
    accelerator = One(Chips, "Accelerators to reserve.")


class Aggregate(Block):
    vm_family = Str("TPU family, such as VM_FAMILY_CLOUD_TPU_LITE_POD_SLICE_CT6E.")
    workload_type = Enum("What the capacity is for.", ("BATCH", "SERVING", "UNSPECIFIED"), mode="server")
    reserved_resources = Many(ReservedResource, "What is reserved.", mode="required")


class Commitment(Block):
    commitment_name = Str("Commitment to create or extend.")
    commitment_plan = Enum("Length of the commitment.", ("INVALID", "THIRTY_SIX_MONTH", "TWELVE_MONTH"))
    previous_commitment_terms = Enum("EXTEND lengthens the existing commitment.", ("EXTEND",))


class Params(Block):
    resource_manager_tags = Map("Resource Manager tags to bind.")


class ApprovedConsumer(Block):
    project = Str("Number of the project.", mode="output")
    project_id = Str("Its id.", mode="output")


class ApprovedSharing(Block):
    share_type = Sharing.share_type.but(mode="output")
    projects = Sharing.projects.but(mode="output")
    project_map = SetOf(ApprovedConsumer, "Projects that may use it.", keyed_by=ApprovedConsumer.project)


class ApprovedSpecs(Block):
    share_settings = One(ApprovedSharing, "Who may use it.", mode="output")
    specific_sku_properties = One(FutureVms, "What is reserved.", mode="output")
    time_window = One(TimeWindow, "The reserved period.", mode="output")


class MatchingUsage(Block):
    count = Str("Matching VMs and reservations that exist already.", mode="output")
    time_stamp = Str("When they were counted.", mode="output", api="timestamp")


class LastApproved(Block):
    description = Str("Its description then.", mode="output")
    existing_matching_usage_info = One(MatchingUsage, "What counted towards it.", mode="output")
    future_reservation_specs = One(ApprovedSpecs, "What it asked for.", mode="output")
    lock_time = Str("Its lock time then.", mode="output")
    name_prefix = Str("Its name prefix then.", mode="output")
    procurement_status = Str("Its status then.", mode="output")


class SourceTemplate(Block):
    source_instance_template_id = Str("Numeric id of the template that gave the shape.", mode="output")


class Procurement(Block):
    procurement_status = Str("How far the request has come, such as APPROVED or FULFILLED.", mode="output")
    amendment_status = Str("How far a requested change has come.", mode="output")
    auto_created_reservations = StrList("URLs of the reservations that it delivered.", mode="output")
    fulfilled_count = Str("VMs delivered so far.", mode="output")
    lock_time = Str("Time after which it cannot be cancelled.", mode="output")
    last_known_good_state = One(LastApproved, "What holds if a change is declined.", mode="output")
    specific_sku_properties = One(SourceTemplate, "Origin of the shape.", mode="output")


class FutureReservation(Reserved):
    """A request for capacity in a period to come. Google delivers it as a reservation."""

    terraform = "google_compute_future_reservation"
    collection = "futureReservations"
    asset_type = "FutureReservation"
    always_beta = True  # As google-beta, since v1 lacks some of the values.
    id_forms = usual_ids("futureReservations", "zone")
    identity = (Reserved.name, Reserved.zone, Reserved.project)

    description = Str("Free text.")
    time_window = One(TimeWindow, "When the capacity is wanted.", mode="required")
    specific_sku_properties = One(FutureVms, "VMs to reserve.")
    aggregate_reservation = One(Aggregate, "TPUs to reserve.")
    planning_status = Enum("SUBMITTED sends it to Google for review.", ("DRAFT", "SUBMITTED"), mode="server")
    reservation_mode = Enum("CALENDAR is for RESERVATION_BOUND VMs.", ("CALENDAR", "DEFAULT"), mode="server")
    deployment_type = Str("DENSE places the hosts close together.", mode="server", check=one_of(("DENSE", "FLEXIBLE")))
    scheduling_type = Enum("GROUPED maintains the hosts together.", ("GROUPED", "INDEPENDENT"), mode="server")
    name_prefix = Str("Start of the names of the reservations that it delivers.")
    reservation_name = Str("Name of the reservation that it delivers.")
    specific_reservation_required = Bool("Only VMs that name that reservation may consume it.")
    share_settings = Reserved.share_settings.holding(FutureSharing)
    commitment_info = One(Commitment, "Commitment that comes with the capacity.")
    auto_delete_auto_created_reservations = Bool("Delete the reservations when the period ends.", input_only=True)
    auto_created_reservations_delete_time = Str("RFC 3339 time to delete them instead.", wire=INSTANT, input_only=True)
    auto_created_reservations_duration = One(Span, "Time from the start to delete them instead.", input_only=True)
    params = One(Params, "Settings that apply only at creation.", input_only=True)

    creation_timestamp = Str("When it was created.", mode="output")
    self_link_with_id = Str("URL with its numeric id.", mode="output", wire=Url())
    status = One(Procurement, "Its progress at the last read.", mode="output")

    updates = (
        MaskedPatch(
            description,
            time_window,
            specific_sku_properties,
            planning_status,
            reservation_mode,
            deployment_type,
            scheduling_type,
            name_prefix,
            reservation_name,
            specific_reservation_required,
            share_settings,
            commitment_info,
            auto_delete_auto_created_reservations,
            auto_created_reservations_delete_time,
            auto_created_reservations_duration,
        ),
    )

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.private.imported:
            plan.in_place.add(FutureReservation.params)  # Google does not give them back.
