"""What a plan does to a pool's VMs."""

from collections.abc import Iterator

from gcefleet.compute.change import Change
from gcefleet.compute.disruption import Disruption
from gcefleet.compute.links import name_of
from gcefleet.compute.pools.fields import PoolFields
from gcefleet.compute.pools.planning import cause_of_retiring
from gcefleet.terraform.values import Path

_SCARCE = ". The capacity may not come back"


def disruptions(change: Change[PoolFields]) -> Iterator[Disruption]:
    if (before := change.before) is None:
        return
    vms, pool = before.vms(), change.resource
    path: Path = ()
    if change.prior is None:
        cause = f"the pool is {'replaced' if change.after else 'destroyed'}"
    elif pool.retired and pool[PoolFields.deletion_policy] != "ABANDON" and before.deletion_policy != "PREVENT":
        going = set(pool.retired)
        vms, attribute = [each for each in vms if each.name in going], cause_of_retiring(pool, going)
        excluded = f"exclude names {'it' if len(vms) == 1 else 'them'}"
        cause, path = excluded if attribute == "exclude" else f"size is {pool.size}", (attribute,)
    else:
        return
    is_live = any(each.status != "PENDING" and not each.stopped_by for each in vms)
    names, scope = tuple(each.name for each in vms), f"{name_of(before.project)}/{before.name}"
    yield Disruption(
        "REPLACE", "delete", len(vms), names, cause + _SCARCE * is_live, path, scope=scope, running=is_live
    )
