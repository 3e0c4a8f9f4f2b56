"""Public images. The families are Google's; the date in the name of each family's newest image is made up."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from gcefleet.emulator.documents import Json, omit
from gcefleet.emulator.links import Link, global_scope

RELEASED = date(2026, 11, 10)
LONG_AGO = date(2024, 1, 10)  # For an older image whose day is not known.


def _named_alike(*families: str) -> dict[str, str]:
    return {family: family for family in families}


def _ubuntu(editions: tuple[str, ...], *releases: str) -> dict[str, str]:
    """A release is its number and its code name. From 22.10 on, x86 images name their architecture too."""
    return {
        f"{edition}-{number}{'-lts' * (int(number) % 200 == 4)}{cut}": f"{edition}-{number}-{code_name}{cut}"
        for edition in editions
        for number, code_name in map(str.split, releases)
        for cut in ("-amd64" * (number >= "2210"), "-arm64")
    }


def _sql_server(*pairs: tuple[int, int]) -> dict[str, str]:
    """Each pair is the year of SQL Server and that of Windows."""
    return {
        f"sql-{short}-{year}-win-{windows}": f"sql-{year}-{edition}-windows-{windows}-dc"
        for short, edition in (("ent", "enterprise"), ("std", "standard"), ("web", "web"))
        for year, windows in pairs
    }


_UBUNTU = ("ubuntu", "ubuntu-minimal")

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
            **_ubuntu(_UBUNTU, "2004 focal", "2204 jammy", "2404 noble", "2510 questing", "2604 resolute"),
        },
    ),
    "ubuntu-os-pro-cloud": (
        10,
        {
            "ubuntu-pro-1604-lts": "ubuntu-pro-1604-xenial",
            **_ubuntu(
                ("ubuntu-pro", "ubuntu-minimal-pro"),
                "1804 bionic",
                "2004 focal",
                "2204 jammy",
                "2404 noble",
                "2604 resolute",
            ),
            "ubuntu-pro-fips-1804-lts": "ubuntu-pro-fips-1804-bionic",
            "ubuntu-pro-fips-2004-lts": "ubuntu-pro-fips-2004-focal",
            **_ubuntu(("ubuntu-pro-fips-updates",), "2204 jammy"),
        },
    ),
    "ubuntu-os-accelerator-images": (
        10,
        _named_alike(
            *(
                f"ubuntu-accelerator-{release}-{cut}-with-nvidia-{driver}"
                for release in (2204, 2404)
                for cut in ("amd64", "arm64")
                for driver in (570, 580)
            ),
            "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e",
            "ubuntu-accel-2404-amd64-tpu-tpu7x",
        ),
    ),
    "cos-cloud": (
        10,
        {
            "cos-stable": "cos-stable-125-19216-104-45",
            "cos-arm64-stable": "cos-arm64-stable-125-19216-104-45",
            "cos-beta": "cos-beta-125-19216-104-45",
            "cos-dev": "cos-dev-137-20100-0-0",
            "cos-113-lts": "cos-113-18244-521-23",
            "cos-117-lts": "cos-117-18613-439-28",
            "cos-121-lts": "cos-121-18867-294-25",
            "cos-125-lts": "cos-125-19216-104-45",
            "cos-129-lts": "cos-129-19506-120-64",
            "cos-133-lts": "cos-133-19999-44-21",
            "cos-arm64-beta": "cos-arm64-beta-125-19216-104-45",
            "cos-arm64-117-lts": "cos-arm64-117-18613-439-28",
            "cos-arm64-121-lts": "cos-arm64-121-18867-294-25",
            "cos-arm64-125-lts": "cos-arm64-125-19216-104-45",
            "cos-arm64-129-lts": "cos-arm64-129-19506-120-64",
            "cos-arm64-133-lts": "cos-arm64-133-19999-44-21",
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
            "rocky-linux-10-arm64",
        ),
    ),
    "cloud-hpc-image-public": (20, _named_alike("hpc-rocky-linux-8", "hpc-rocky-linux-9")),
    "almalinux-cloud": (
        20,
        _named_alike("almalinux-8", "almalinux-9", "almalinux-9-arm64", "almalinux-10", "almalinux-10-arm64"),
    ),
    "fedora-coreos-cloud": (10, _named_alike("fedora-coreos-stable", "fedora-coreos-stable-arm64")),
    "opensuse-cloud": (10, _named_alike("opensuse-leap", "opensuse-leap-arm64")),
    "centos-cloud": (
        20,
        _named_alike("centos-stream-9", "centos-stream-9-arm64", "centos-stream-10", "centos-stream-10-arm64"),
    ),
    "rhel-cloud": (
        20,
        _named_alike(
            *(
                f"rhel-{release}{cut}"
                for release in ("8", "9", "10", "9-6-eus", "9-8-eus", "10-0-eus", "10-2-eus")
                for cut in ("", "-arm64", "-lvm", "-lvm-arm64")
            )
        ),
    ),
    "suse-cloud": (
        10,
        {
            "sles-12": "sles-12-sp5",
            "sles-15": "sles-15-sp7",
            "sles-15-arm64": "sles-15-sp7-arm64",
        },
    ),
    "windows-cloud": (
        50,
        {
            **{f"windows-{year}": f"windows-server-{year}-dc" for year in (2016, 2019, 2022, 2025)},
            **{f"windows-{year}-core": f"windows-server-{year}-dc-core" for year in (2016, 2019, 2022, 2025)},
        },
    ),
    "windows-sql-cloud": (
        50,
        _sql_server(
            *((2016, 2016), (2016, 2019), (2017, 2016), (2017, 2019), (2017, 2022), (2017, 2025)),
            *((year, windows) for year in (2019, 2022) for windows in (2019, 2022, 2025)),
        ),
    ),
    "cloud-notebooks-managed": (150, _named_alike("workbench-instances")),
    "deeplearning-platform-release": (
        100,
        _named_alike(
            "common-cu128-ubuntu-2204-nvidia-570",
            "pytorch-2-7-cu128-ubuntu-2204-nvidia-570",
            *(
                f"{stack}-cu129-ubuntu-{release}-nvidia-580"
                for stack in ("common", "pytorch-2-9")
                for release in (2204, 2404)
            ),
        ),
    ),
}

# Families that have no current image, each with the stem of its older ones.
_ENDED = {
    "debian-cloud": {"debian-8": "debian-8-jessie", "debian-9": "debian-9-stretch", "debian-10": "debian-10-buster"},
    "ubuntu-os-cloud": _ubuntu(
        _UBUNTU,
        *("1404 trusty", "1604 xenial", "1804 bionic", "2010 groovy", "2104 hirsute", "2110 impish", "2210 kinetic"),
        *("2304 lunar", "2310 mantic", "2410 oracular", "2504 plucky"),
    ),
    "centos-cloud": _named_alike("centos-6", "centos-7", "centos-8", "centos-stream-8"),
    "rhel-cloud": _named_alike("rhel-6", "rhel-7"),
    "windows-cloud": {"windows-2012-r2": "windows-server-2012-r2-dc"},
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
        project: {family: family_named(project, family, stem) for family, stem in families.items()}
        for project, (_, families) in _PROJECTS.items()
    }


def ended_families(project: str) -> dict[str, ImageFamily]:
    return {family: family_named(project, family, stem) for family, stem in _ENDED.get(project, {}).items()}


def public_images(project: str, families: dict[str, ImageFamily]) -> Iterator[Json]:
    for name, family in _RETIRED.get(project, {}).items():
        traits = families.get(family) or family_named(project, family, family)
        yield public_image(project, family, traits, LONG_AGO) | {"name": name, "deprecated": {"state": "DEPRECATED"}}
    for family, traits in families.items():
        yield public_image(project, family, traits, RELEASED)


def dated(stem: str) -> str:
    return f"{stem}-v{RELEASED:%Y%m%d}"


def family_named(project: str, family: str, stem: str) -> ImageFamily:
    newest = stem if project == "cos-cloud" else dated(stem)
    return ImageFamily(newest, stem, _PROJECTS[project][0], _architecture(family))


def invented(project: str, name: str, is_family: bool) -> Json:
    """A family's image has the family in its name, or the official provider would plan to replace its disks."""
    own = dated(name) if is_family and len(dated(name)) <= 63 else name
    image = public_image(project, name, ImageFamily(own, name, 10, _architecture(name)), RELEASED)
    image = omit(image, "licenses", "architecture", *() if is_family else ("family",))  # So any machine boots it.
    image |= {"description": "Invented by the emulator"}
    return unstored(global_scope(project) / "images" / own, image)


def unstored(link: Link, image: Json) -> Json:
    """With what the store would add, and the same id each time."""
    number = 10**18 + int.from_bytes(hashlib.sha256(link.encode()).digest()[:7])
    return image | {"kind": "compute#image", "id": str(number), "name": link.name, "selfLink": link}


def _architecture(name: str) -> str:
    return "ARM64" if "arm64" in name else "X86_64"


def public_image(project: str, family: str, traits: ImageFamily, day: date) -> Json:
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
