"""What a plan does to a pool's members: which go, which stay as they are, and which slots are to be filled."""

from collections.abc import Collection, Iterator, Sequence

from gcefleet.compute.pools.fields import NO_OPTION, Member, Option, PoolFields
from gcefleet.compute.pools.private import PoolPrivate
from gcefleet.compute.wording import some
from gcefleet.model import Plan
from gcefleet.terraform.values import UNKNOWN, Diagnostic, error, is_known, warning

_OUTPUTS = (PoolFields.instances, PoolFields.spares, PoolFields.current_size, PoolFields.topology_order)


def plan_members(pool: PoolFields, plan: Plan[PoolFields]) -> None:
    prior, size = plan.prior, pool[PoolFields.size]
    vms = under_new_options(prior, pool) if prior else []
    going = _going(pool, prior, vms, PoolPrivate.of(plan.private).protected) if prior else []
    close_up(vms, gone := set(going), size)
    pool.show(kept := [each for each in vms if each.name not in gone])
    is_certain = is_known([size, pool[PoolFields.exclude]])
    is_short = not is_certain or pool.current_size < size
    pool.retired = going or sorted(set(prior.retired if prior else ()).difference(each.name for each in vms))
    if prior:
        plan.diagnostics += _review(pool, prior, going, PoolPrivate.of(plan.private), is_certain=is_certain)
    for vm in kept if prior and _options_are_in_doubt(prior, pool) else ():
        if pool.option_for(vm) is None:
            vm[Member.option] = UNKNOWN
    if is_short:
        may_move = PoolPrivate.of(plan.private).may_move and bool(pool.instances)
        _plan_top_up(pool, is_certain=is_certain and not may_move)
    if prior is None:
        pool[PoolFields.spares] = UNKNOWN  # It may find the VMs of a killed apply.


def under_new_options(prior: PoolFields, pool: PoolFields) -> list[Member]:
    """The VMs, each with the position that its option now has. A new template in an option's place is that option."""
    old, new = _templates(prior), _templates(pool)
    gone = [at for at, name in enumerate(old) if name not in new]
    fresh = [at for at, name in enumerate(new) if name not in old]
    moves = {at: at if new[at : at + 1] == [name] else new.index(name) for at, name in enumerate(old) if name in new}
    moves |= dict(zip(gone, fresh, strict=True)) if len(gone) == len(fresh) else {at: at for at in gone if at in fresh}
    vms = [each.copy() for each in prior.vms()]
    for vm in vms if new else ():
        moved = moves.get(vm.option, NO_OPTION)
        vm.option = moved if (own := pool.option_for(vm, moved)) is None else own
    return vms


def close_up(vms: Sequence[Member], going: Collection[str], size: object) -> None:
    """If a member that stays has a slot beyond the size, all are numbered anew, and those that go come last."""
    members = sorted((each for each in vms if each.slot), key=lambda each: each.name in going)
    if isinstance(size, int) and any(each.slot > size and each.name not in going for each in members):
        staying = sum(each.name not in going for each in members)
        for slot, member in enumerate(members, 1):
            member.slot = slot if slot <= staying else slot + size - staying


def _templates(pool: PoolFields) -> list[object]:
    options = PoolFields.option.items(pool[PoolFields.option])
    return [UNKNOWN if each[Option.instance_template] is UNKNOWN else each.template_name for each in options]


def _options_are_in_doubt(prior: PoolFields, pool: PoolFields) -> bool:
    """The plan that Terraform repeats in the apply knows each template, and must not contradict this one."""
    old, new = _templates(prior), _templates(pool)
    is_in_place = len(old) == len(new) and all(now in (was, UNKNOWN) for was, now in zip(old, new, strict=True))
    return not is_in_place and not is_known(pool[PoolFields.option])


def _going(pool: PoolFields, prior: PoolFields, vms: Sequence[Member], protected: Collection[str]) -> list[str]:
    """A value that is unknown removes nothing, since the plan could not name the VM."""
    size, exclude = pool[PoolFields.size], pool[PoolFields.exclude]
    excluded = set(exclude) if isinstance(exclude, list) else set()
    going = [each for each in vms if each.name in excluded]
    if is_known([size, exclude]):
        rest = [each for each in vms if each.name not in excluded]
        members = [each for each in rest if each.slot]
        home = pool.home_zone(members) if pool[PoolFields.single_zone] is True else ""

        def worth(vm: Member) -> tuple[bool, int, bool, float, bool, int]:
            down = 0 if vm.stopped_by == "DELETION" else 1 if not vm.counts else 2 if vm.stopped_by == "UNKNOWN" else 3
            wanted = float("-inf") if vm.option == NO_OPTION else -vm.option
            return vm.name in protected, down, vm.zone == home, wanted, vm.stopped_by == "OPERATOR", -vm.slot

        going += sorted(members, key=worth)[: max(len(members) - size, 0)]
        if size < min(prior.size, max(len(prior.instances), 1)):
            going += [each for each in rest if not each.slot and each.needs_start and each.name not in protected]
    return sorted(each.name for each in going)


def _plan_top_up(pool: PoolFields, *, is_certain: bool) -> None:
    """A list of unknown length has no known items, so members stay known only if every slot is sure to be held."""
    members, spares = {each.slot: each for each in pool.instances}, pool.spares
    for field in _OUTPUTS:
        pool[field] = UNKNOWN
    if not is_certain:
        return
    is_all_or_nothing = pool[PoolFields.min_size] == pool.size
    if is_all_or_nothing:
        pool.current_size = pool.size
    if not spares and not any(each.needs_start for each in members.values()):
        pool.spares = []
    # One that Google stopped keeps its slot unless a successor takes that.
    if is_all_or_nothing or (len(members) == pool.size and not any(each.may_vanish for each in members.values())):
        unknown = {field.name: UNKNOWN for field in Member.fields}
        pool.instances = [
            members[slot] if slot in members and members[slot].counts else Member(unknown | {Member.slot.name: slot})
            for slot in range(1, pool.size + 1)
        ]


def _review(
    pool: PoolFields, prior: PoolFields, going: Sequence[str], private: PoolPrivate, *, is_certain: bool
) -> Iterator[Diagnostic]:
    cause, policy = (cause_of_retiring(pool, going),), pool[PoolFields.deletion_policy]
    if going and policy == "ABANDON":
        detail = f'{some(going)} will leave the pool and stay as they are, because deletion_policy is "ABANDON".'
        yield warning("Retired members are not deleted", detail, cause)
    elif going and "PREVENT" in (prior.deletion_policy, policy):
        detail = (
            f'This plan would delete {some(going)}, and {prior.id} has deletion_policy = "PREVENT". To allow that, '
            'first apply "DELETE" with a size that keeps them. Under "ABANDON" the VMs leave the pool and stay.'
        )
        yield error("Destroy is not allowed", detail, cause)
    elif protected := sorted(set(going).intersection(private.protected)):
        yield refusal_for_protection(protected)._replace(path=cause)
    if not is_certain and prior.vms():
        detail = (
            f"size or exclude of {prior.name} will be known only during the apply, so this plan cannot name the VMs "
            "that it would remove. If it turns out to remove any, Terraform stops with an inconsistent plan before "
            "the pool is touched. Then plan again."
        )
        yield warning("An unknown value removes no VM", detail)
    if (spares := [each.name for each in pool.spares]) and is_certain and pool.current_size >= pool.size:
        yield about_spares(spares)
    if unexplained := [each.name for each in pool.instances if each.stopped_by == "UNKNOWN"]:
        detail = (
            f"Google does not say who stopped {some(unexplained)}, so it is left as it is and counts towards the size. "
            "Start it yourself, or name it in exclude to have it replaced."
        )
        yield warning(f"A member of {prior.name} is down", detail)


def cause_of_retiring(pool: PoolFields, going: Collection[str]) -> str:
    exclude = pool[PoolFields.exclude]
    return "exclude" if isinstance(exclude, list) and set(going).issubset(exclude) else "size"


def refusal_for_protection(names: Sequence[str]) -> Diagnostic:
    detail = f"{some(names)} has deletion protection, and would be deleted. To allow that, first take it off the VM."
    return error("Destroy is not allowed", detail)


def about_spares(names: Sequence[str]) -> Diagnostic:
    detail = (
        f"Other VMs have taken the slots of {some(names)}. Spares are kept with their disks, and a top-up tries them "
        "first if they are in a zone that it may use. To delete them, name them in exclude."
    )
    return warning("The pool has spare VMs", detail, (PoolFields.exclude.name,))
