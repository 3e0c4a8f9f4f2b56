"""Removes what a run made. It goes by the names in the project, since a failed apply's state may lack some."""

import asyncio
import shlex
from contextlib import suppress

from dev.cloud.site import PATIENCE_SECONDS, with_api
from gcefleet.client.errors import ClientError
from gcefleet.compute.links import relative

# Users before what they use, each with its name in gcloud.
COLLECTIONS = {
    "instanceGroupManagers": "instance-groups managed",
    "instances": "instances",
    "instanceTemplates": "instance-templates",
    "disks": "disks",
    "addresses": "addresses",
    "firewalls": "firewall-rules",
    "subnetworks": "networks subnets",
    "networks": "networks",
}
_GLOBAL = ("instanceTemplates", "firewalls", "networks")
_ROUNDS = 3  # A create that was under way may end after its collection's turn.


def say(line):
    with suppress(OSError):  # A closed terminal or pipe must not end the clean-up.
        print(line, flush=True)


def find(project, run):
    async def everything(api):
        return [path for collection in COLLECTIONS for path in await _named(api, project, run, collection)]

    return with_api(project, everything)


def sweep(project, run):
    """Returns the paths of what is left."""

    async def delete(api, path):
        try:
            await api.within(PATIENCE_SECONDS).write("DELETE", path)
            say(f"  removed {path}")
        except ClientError as failure:
            say(f"  cannot remove {path}: {failure}")

    async def delete_all(api):
        for collection in COLLECTIONS:
            await asyncio.gather(*(delete(api, path) for path in await _named(api, project, run, collection)))

    for _ in range(_ROUNDS):
        if not find(project, run):
            return []
        with_api(project, delete_all)
    return find(project, run)


def gcloud_command(path):
    _, project, *scope, collection, name = path.split("/")
    place = [f"--{scope[0].removesuffix('s')}={scope[1]}"] if len(scope) == 2 else []
    kind = COLLECTIONS[collection].split()
    return shlex.join(["gcloud", "compute", *kind, "delete", name, f"--project={project}", *place])


async def _named(api, project, run, collection):
    if collection in _GLOBAL:
        items = await api.list(f"projects/{project}/global/{collection}")
    else:
        items = await api.list_everywhere(project, collection)
    return [relative(item["selfLink"]) for item in items if item["name"].startswith(f"{run}-")]
