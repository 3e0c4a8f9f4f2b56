"""A lone VM, and what tests ask about it."""

from tests.e2e.official.samples_instances import DEBIAN, vm
from tests.support.cloud import IN_ZONE

__all__ = ["DEBIAN", "SOLO", "T4", "boot", "stoppable", "vm", "writes"]

SOLO = f"{IN_ZONE}/instances/solo"
T4 = {"type": "nvidia-tesla-t4", "count": 1}


def stoppable(**more):
    return vm(allow_stopping_for_update=True, **more)


def boot(**params):
    return [{"initialize_params": [DEBIAN | params]}]


def writes(emulator):
    """The methods that changed something since this was last asked."""
    made = [
        call.method_id for call in emulator.calls if call.http_method != "GET" and "Operations." not in call.method_id
    ]
    emulator.calls.clear()
    return [method.removeprefix("instances.") for method in made]
