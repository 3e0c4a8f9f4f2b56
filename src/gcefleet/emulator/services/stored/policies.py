"""Network firewall policies and Cloud Armor's security policies: rules by priority, which meet no packet."""

from gcefleet.emulator.documents import Json, clone, fill
from gcefleet.emulator.errors import in_use
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.services.stored.generic import Stored
from gcefleet.emulator.services.stored.references import resolve

_LAST = 2**31 - 1


class FirewallPolicies(Stored):
    """Hierarchical policies belong to a folder or an organization, and are not served."""

    names = ("networkFirewallPolicies", "regionNetworkFirewallPolicies")
    verbs = (*Stored.verbs, "cloneRules")
    defaults = {"policyType": "VPC_POLICY"}

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        _settle_rules(resource, "firewallPolicyRule", _passing_on())
        for rule in resource.document["rules"]:
            rule["ruleTupleCount"] = 2
        resource.document["ruleTupleCount"] = 2 * len(resource.document["rules"])
        for association in resource.each("associations"):
            network = Link(association.need("attachmentTarget"))
            others = [user for user in self.store.users_in(network, "firewallPolicies") if user != link]
            taken = any(user.scope == link.scope for user in others)
            association.refuse("attachmentTarget", taken, "The network already has a firewall policy there.")
            fill(association.document, name=network.name)["shortName"] = link.name
        return []

    def begin_delete(self, resource: Json) -> None:
        if associations := resource.get("associations"):
            raise in_use(resource["selfLink"], associations[0]["attachmentTarget"])

    def clone_rules(self, request: Request) -> Json:
        field = "sourceFirewallPolicy"
        source = resolve(self.world, request.target, request.query.get(field, ""), ("firewallPolicies",), field)
        return self.change(request, rules=clone(self.store.get(source).get("rules")))


class SecurityPolicies(Stored):
    names = ("securityPolicies", "regionSecurityPolicies")
    defaults = {"type": "CLOUD_ARMOR"}

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        default: Json = {"priority": _LAST, "action": "allow", "description": "default rule"}
        if resource.get("type") != "CLOUD_ARMOR_NETWORK":
            default["match"] = {"versionedExpr": "SRC_IPS_V1", "config": {"srcIpRanges": ["*"]}}
        _settle_rules(resource, "securityPolicyRule", [default])
        for rule in resource.document["rules"]:
            fill(rule, description="", preview=False)
        return []


def _settle_rules(policy: Fields, kind: str, defaults: list[Json]) -> None:
    rules = {}
    for rule in policy.each("rules"):
        rule.need("action")
        priority = fill(rule.document, priority=0)["priority"]
        rule.between("priority", 0, _LAST)
        rule.refuse("priority", priority in rules, "Cannot have rules with the same priority.")
        rules[priority] = rule.document
    rules = {rule["priority"]: rule for rule in defaults} | rules
    policy.document["rules"] = [rules[priority] | {"kind": f"compute#{kind}"} for priority in sorted(rules)]


def _passing_on() -> list[Json]:
    """The four rules that end every firewall policy."""
    cases = [
        (direction, field, cidr, suffix)
        for cidr, suffix in (("::/0", " ipv6"), ("0.0.0.0/0", ""))
        for direction, field in (("EGRESS", "destIpRanges"), ("INGRESS", "srcIpRanges"))
    ]
    return [
        {
            "priority": priority,
            "description": f"default {direction.lower()} rule{suffix}",
            "direction": direction,
            "action": "goto_next",
            "enableLogging": False,
            "match": {field: [cidr], "layer4Configs": [{"ipProtocol": "all"}]},
        }
        for priority, (direction, field, cidr, suffix) in enumerate(cases, _LAST - 3)
    ]
