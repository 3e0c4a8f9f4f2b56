"""Public images. The families are Google's; the date in the name of each family's newest image is made up."""

from collections.abc import Iterator
from dataclasses import dataclass

from gcefleet.emulator.documents import Json
from gcefleet.emulator.links import global_scope

_RELEASE = "v20261110"


def _named_alike(*families: str) -> dict[str, str]:
    return {family: family for family in families}


# Project: size in GB, and for each family the stem of its images' names.
_PROJECTS: dict[str, tuple[int, dict[str, str]]] = {
    "debian-cloud": (
        10,
        {
            "debian-11": "debian-11-bullseye",
            "debian-11-arm64": "debian-11-bullseye-arm64",
            "debian-12": "debian-12-bookworm",
            "debian-12-arm64": "debian-12-bookworm-arm64",
            "debian-13": "debian-13-trixie",
            "debian-13-arm64": "debian-13-trixie-arm64",
        },
    ),
    "ubuntu-os-cloud": (
        10,
        {
            "ubuntu-1804-lts": "ubuntu-1804-bionic",
            "ubuntu-2004-lts": "ubuntu-2004-focal",
            "ubuntu-2204-lts": "ubuntu-2204-jammy",
            "ubuntu-2204-lts-arm64": "ubuntu-2204-jammy-arm64",
            "ubuntu-2404-lts-amd64": "ubuntu-2404-noble-amd64",
            "ubuntu-2404-lts-arm64": "ubuntu-2404-noble-arm64",
            "ubuntu-minimal-2204-lts": "ubuntu-minimal-2204-jammy",
            "ubuntu-minimal-2204-lts-arm64": "ubuntu-minimal-2204-jammy-arm64",
            "ubuntu-minimal-2404-lts-amd64": "ubuntu-minimal-2404-noble-amd64",
            "ubuntu-minimal-2404-lts-arm64": "ubuntu-minimal-2404-noble-arm64",
        },
    ),
    "ubuntu-os-pro-cloud": (
        10,
        {
            "ubuntu-pro-2004-lts": "ubuntu-pro-2004-focal",
            "ubuntu-pro-2204-lts": "ubuntu-pro-2204-jammy",
            "ubuntu-pro-2404-lts-amd64": "ubuntu-pro-2404-noble-amd64",
        },
    ),
    "ubuntu-os-accelerator-images": (
        10,
        _named_alike(
            *(f"ubuntu-accelerator-{cut}-with-nvidia-570" for cut in ("2204-amd64", "2404-amd64", "2404-arm64"))
        ),
    ),
    "cos-cloud": (
        10,
        {
            "cos-stable": "cos-stable-125-19216-104-45",
            "cos-arm64-stable": "cos-arm64-stable-125-19216-104-45",
            "cos-beta": "cos-beta-125-19216-104-45",
            "cos-117-lts": "cos-117-18613-439-28",
            "cos-121-lts": "cos-121-18867-294-25",
            "cos-125-lts": "cos-125-19216-104-45",
        },
    ),
    "rocky-linux-cloud": (
        20,
        _named_alike(
            *(
                f"rocky-linux-{release}{cut}"
                for release in (8, 9, 10)
                for cut in ("", "-optimized-gcp", "-optimized-gcp-arm64")
            ),
            "rocky-linux-9-arm64",
        ),
    ),
    "cloud-hpc-image-public": (20, _named_alike("hpc-rocky-linux-8", "hpc-rocky-linux-9")),
    "almalinux-cloud": (20, _named_alike("almalinux-8", "almalinux-9", "almalinux-9-arm64", "almalinux-10")),
    "fedora-coreos-cloud": (10, _named_alike("fedora-coreos-stable", "fedora-coreos-stable-arm64")),
    "opensuse-cloud": (10, _named_alike("opensuse-leap", "opensuse-leap-arm64")),
    "centos-cloud": (20, _named_alike("centos-stream-9", "centos-stream-10")),
    "rhel-cloud": (20, _named_alike("rhel-8", "rhel-9", "rhel-9-arm64", "rhel-10")),
    "suse-cloud": (10, {"sles-15": "sles-15-sp7", "sles-15-arm64": "sles-15-sp7-arm64"}),
    "windows-cloud": (
        50,
        {
            **{f"windows-{year}": f"windows-server-{year}-dc" for year in (2016, 2019, 2022, 2025)},
            **{f"windows-{year}-core": f"windows-server-{year}-dc-core" for year in (2016, 2019, 2022, 2025)},
        },
    ),
    "windows-sql-cloud": (
        50,
        {
            f"sql-{short}-{year}-win-2022": f"sql-{year}-{edition}-windows-2022-dc"
            for short, edition in (("ent", "enterprise"), ("std", "standard"), ("web", "web"))
            for year in (2019, 2022)
        },
    ),
    "cloud-notebooks-managed": (150, _named_alike("workbench-instances")),
    "deeplearning-platform-release": (
        100,
        _named_alike("common-cu128-ubuntu-2204-nvidia-570", "pytorch-2-7-cu128-ubuntu-2204-nvidia-570"),
    ),
}

# Deprecated images that configurations in the wild still pin, with their families.
_RETIRED = {
    "debian-cloud": {
        "debian-8-jessie-v20160803": "debian-8",
        "debian-8-jessie-v20170523": "debian-8",
        "debian-10-buster-v20210817": "debian-10",
        "debian-11-bullseye-v20220719": "debian-11",
        "debian-11-bullseye-v20231010": "debian-11",
        "debian-12-bookworm-v20240110": "debian-12",
    },
    "centos-cloud": {"centos-7-v20210217": "centos-7"},
    "cos-cloud": {"cos-stable-109-17800-147-54": "cos-stable"},
}


@dataclass(frozen=True, slots=True)
class ImageFamily:
    newest: str  # The name of its image.
    license: str
    size_gb: int
    architecture: str


def public_families() -> dict[str, dict[str, ImageFamily]]:
    """By project, and then by name."""
    return {
        project: {family: _family(project, family, stem, size) for family, stem in families.items()}
        for project, (size, families) in _PROJECTS.items()
    }


def public_images(project: str, families: dict[str, ImageFamily]) -> Iterator[Json]:
    for name, family in _RETIRED.get(project, {}).items():
        traits = families.get(family) or _family(project, family, family, _PROJECTS[project][0])
        yield _image(project, family, traits, "2024-01-10") | {"name": name, "deprecated": {"state": "DEPRECATED"}}
    for family, traits in families.items():
        yield _image(project, family, traits, "2026-11-10")


def dated(stem: str) -> str:
    return f"{stem}-{_RELEASE}"


def _family(project: str, family: str, stem: str, size: int) -> ImageFamily:
    newest = stem if project == "cos-cloud" else dated(stem)
    return ImageFamily(newest, stem, size, "ARM64" if "arm64" in family else "X86_64")


def _image(project: str, family: str, traits: ImageFamily, day: str) -> Json:
    features = ["UEFI_COMPATIBLE", "VIRTIO_SCSI_MULTIQUEUE", "GVNIC"] + ["WINDOWS"] * project.startswith("windows-")
    return {
        "name": traits.newest,
        "family": family,
        "description": f"Public image of the {family} family",
        "creationTimestamp": f"{day}T09:00:00.000-08:00",
        "status": "READY",
        "sourceType": "RAW",
        "architecture": traits.architecture,
        "diskSizeGb": str(traits.size_gb),
        "archiveSizeBytes": str(traits.size_gb * 2**27),
        "guestOsFeatures": [{"type": feature} for feature in features],
        "licenses": [global_scope(project) / "licenses" / traits.license],
        "storageLocations": ["asia", "eu", "us"],
    }
