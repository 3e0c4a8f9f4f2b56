"""Tells the world's history what only a call shows."""

from contextlib import nullcontext

from gcefleet.emulator.documents import Json
from gcefleet.emulator.services.service import Handler, Request
from gcefleet.emulator.world import World


def watched(world: World, handler: Handler, request: Request) -> Json:
    history = world.history
    is_write = request.method.verb != "GET" and request.method.response in ("Operation", "Policy")
    if history is None or not is_write or request.verb == "wait":
        return handler(request)
    vm = world.store.find(request.target) if request.method.id.startswith("instances.") else None
    with history.editing(vm) if vm else nullcontext():
        answer = handler(request)
    history.wrote = True
    if vm and request.verb == "reset":
        history.vm_reset(vm)
    elif vm and request.verb in ("stop", "suspend") and vm["status"] in ("STOPPING", "SUSPENDING"):
        history.told_to_halt(vm, keep_local_ssd=request.query.get("discardLocalSsd") is False)
    return answer
