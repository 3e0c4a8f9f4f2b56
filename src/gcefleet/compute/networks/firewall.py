"""VPC firewall rules."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from gcefleet.compute.links import Link, relative
from gcefleet.compute.networks.network import SAME_RANGE, WhenEnabled
from gcefleet.compute.resource import Collected, Located, TagParams, usual_ids
from gcefleet.compute.updates import Patch
from gcefleet.model import Block, Bool, Enum, Int, Json, NotYetKnownError, One, Place, Plan, SetOf, Str, StrList, StrSet
from gcefleet.model.checks import at_most_long, at_most_one, between, exactly_one
from gcefleet.model.codec import Alike, unset_means
from gcefleet.terraform.values import Diagnostic, error, warning

_ANYWHERE = ["0.0.0.0/0"]


class Traffic(Block):
    protocol = Str(
        "A name such as tcp, a protocol number, or all.",
        mode="required",
        api="IPProtocol",
        wire=Alike(lambda old, new: old.lower() == new.lower()),
    )
    ports = StrList('Ports or ranges such as "8000-8080". Unset means all.')

    def key(self) -> tuple[str, ...]:
        return (self.protocol.lower(), *sorted(self.ports))


class RuleLogs(Block):
    metadata = Enum(
        "Whether entries carry metadata.", ("EXCLUDE_ALL_METADATA", "INCLUDE_ALL_METADATA"), mode="required"
    )


class RuleParams(TagParams):
    resource_manager_tags = TagParams.resource_manager_tags.but(pinned=True)


def _logging_is_on_or_off(rule: "Firewall") -> Iterator[Diagnostic]:
    if rule[Firewall.enable_logging] is False and rule.log_config:
        detail = "log_config turns logging on. Remove it, or enable_logging = false."
        yield error("Conflicting arguments", detail, (Firewall.enable_logging.name,))


def _without_the_flag(prior: "Firewall", config: "Firewall") -> bool:
    return bool(config.log_config) and prior.enable_logging


class Firewall(Collected):
    """A rule that allows or denies traffic to or from the VMs of a network."""

    terraform = "google_compute_firewall"
    schema_version = 1
    collection = "firewalls"
    asset_type = "Firewall"
    id_forms = usual_ids("firewalls")
    identity = (Collected.name, Located.project)

    network = Str("Name or link of its network.", mode="required", wire=Link("networks"))
    allow = SetOf(Traffic, "Traffic to let through.", api="allowed", match=[Traffic.key])
    deny = SetOf(Traffic, "Traffic to drop.", api="denied", match=[Traffic.key])
    description = Str("Free text.", send_zero=True)
    direction = Enum(
        "Whether it is about traffic to VMs, or from them.",
        ("INGRESS", "EGRESS"),
        mode="server",
        wire=unset_means("INGRESS"),
    )
    disabled = Bool("Keep the rule without enforcing it.", send_zero=True)
    priority = Int("The lowest number wins.", default=1000, send_zero=True, check=between(0, 65535))
    destination_ranges = StrSet("Addresses that the traffic goes to.", mode="server", wire=SAME_RANGE)
    source_ranges = StrSet("Addresses that the traffic comes from.", wire=SAME_RANGE)
    source_service_accounts = StrSet("Accounts of the VMs that it comes from.", check=at_most_long(10))
    source_tags = StrSet("Network tags of the VMs that it comes from.")
    target_service_accounts = StrSet("Accounts of the VMs that the rule is for.", check=at_most_long(10))
    target_tags = StrSet("Network tags of the VMs that the rule is for.")
    enable_logging = Bool(
        "Older way to turn on logging.", mode="server", api="logConfig.enable", input_only=True, reset=_without_the_flag
    )
    log_config = One(RuleLogs, "Turns on logging.", wire=WhenEnabled())
    params = One(RuleParams, "Settings that count only at creation.", input_only=True)

    creation_timestamp = Str("When it was created.", mode="output")

    _sources = (source_ranges, source_tags, source_service_accounts)
    _ends = (*_sources, destination_ranges, target_tags, target_service_accounts)
    rules = (
        exactly_one(allow, deny),
        at_most_one(source_tags, source_service_accounts),
        at_most_one(source_tags, target_service_accounts),
        at_most_one(target_tags, source_service_accounts),
        at_most_one(target_tags, target_service_accounts),
        _logging_is_on_or_off,
    )
    updates = (
        Patch(
            network,
            allow,
            deny,
            description,
            disabled,
            priority,
            enable_logging,
            log_config,
            *_ends,
            whole=[log_config],
        ),
    )

    def to_api(self, place: Place) -> Json:
        return {"logConfig": {"enable": False}} | super().to_api(place)

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        if prior and prior.enable_logging and not prior.log_config:
            self.log_config = None

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior and prior.source_ranges == _ANYWHERE and not config[Firewall.source_ranges]:
            self.source_ranges = prior.source_ranges  # Google fills this in for a rule without sources.
        if prior and not config.log_config and self.enable_logging:
            self.log_config = prior.log_config

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.prior and (network := relative(plan.prior.network)) in plan.created:
            self.go_with(network, plan)
        with suppress(NotYetKnownError):
            if (plan.config.direction or (plan.prior and plan.prior.direction)) != "EGRESS":
                plan.diagnostics += self._openings(plan.prior, plan.config)

    def _openings(self, prior: Self | None, config: Self) -> Iterator[Diagnostic]:
        """Ways in which an ingress rule would match every address without saying so."""
        path = (Firewall.source_ranges.name,)
        if self[Firewall.source_ranges] == _ANYWHERE and not config.source_ranges:
            if config.source_tags or config.source_service_accounts:
                detail = "Leaving source_ranges out keeps 0.0.0.0/0. Name narrower ranges, or plan with -replace."
                yield warning("The rule still matches every address", detail, path)
        elif all(config[field] is None for field in self._sources) and (
            prior is None or any(prior[field] for field in self._sources)
        ):
            detail = (
                "Set source_ranges, source_tags or source_service_accounts. "
                'To match every address, write source_ranges = ["0.0.0.0/0"].'
            )
            yield error("An ingress rule needs a source", detail, path)
