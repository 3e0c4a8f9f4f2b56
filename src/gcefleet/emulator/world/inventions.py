"""The images that were made up for projects that the emulator knows nothing about."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gcefleet.emulator.documents import Json
from gcefleet.emulator.links import Link


@dataclass(slots=True)
class Inventions:
    """They stay out of the store, so that none is listed, blocks an insert or outranks a real image in its family."""

    spared: Collection[str] = ()  # The projects whose images are all in the store.
    asked: dict[Link, Json] = field(default_factory=dict)  # By the link of the image or of the family.
    newest: dict[Link, Json] = field(default_factory=dict)  # The images of those families, by their own links.
    real: set[Link] = field(default_factory=set)  # The images and families that clients have made, even if now gone.

    def give_way_to(self, image: Json) -> None:
        link = image["selfLink"]
        self.real.add(link)
        if family := image.get("family"):
            # Providers try a short name as an image first, and have to get on to the family.
            self.real |= {link.parent / "family" / family, link.parent / family}
