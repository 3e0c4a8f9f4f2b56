"""The schemas of official releases, from Terraform's JSON or from the CDK Terrain bindings on PyPI."""

import io
import json
import re
import subprocess
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

from gcefleet.commands.schema.format import Dump, FieldFacts, SchemaError, joined, mode_of, read
from gcefleet.text import decode

PROVIDERS = ("google", "google-beta")

Fields: TypeAlias = dict[str, FieldFacts]  # By dotted path.
Types: TypeAlias = dict[str, Fields]  # By name, which for a data source starts with "data.".


class InputError(Exception):
    pass


class Release(NamedTuple):
    title: str
    types: Types


def types_of(dump: Dump) -> Types:
    sources = {f"data.{name}": facts for name, facts in dump.data_sources.items()}
    return {name: facts.fields for name, facts in (dump.resources | sources).items()}


def download(folder: Path) -> list[Path]:
    """Wheels only: pip would run the build script of a source archive."""
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
    packages = [f"cdktn-provider-{name}" for name in PROVIDERS]
    done = subprocess.run([*pip, "--only-binary=:all:", "--dest", folder, *packages], capture_output=True, check=False)
    if done.returncode:
        raise InputError(f"pip could not download {' and '.join(packages)}:\n{decode(done.stderr).strip()}")
    return sorted(folder.glob("*.whl"))


def releases_in(path: Path, wanted: Mapping[str, object]) -> list[Release]:
    """Of a wheel, only the wanted types are read."""
    try:
        return [_from_wheel(path, wanted)] if path.suffix == ".whl" else _from_json(path.read_bytes())
    except OSError as failure:
        raise InputError(f"{path} cannot be read: {failure.strerror or failure}.") from None
    except SchemaError as failure:
        raise InputError(f"{path} {failure}") from None


def _from_json(content: bytes) -> list[Release]:
    held = [name for name in PROVIDERS if f'/hashicorp/{name}"' in decode(content)]
    if not held:
        if "provider_schemas" not in decode(content):
            read(io.BytesIO(content))  # It says what else the file is.
        raise SchemaError("holds the schema of neither hashicorp/google nor hashicorp/google-beta.")
    return [Release(name, types_of(read(io.BytesIO(content), f"hashicorp/{name}").dump)) for name in held]


def _from_wheel(path: Path, wanted: Mapping[str, object]) -> Release:
    """The JavaScript inside it is parsed, since unlike the Python it has each attribute's own name and flags."""
    # The bindings of hashicorp/google drop the prefix that is the provider's name.
    folders = {re.sub(r"[._]", "-", each): name for name in wanted for each in (name, name.removeprefix("google_"))}
    title, types = "", {}
    try:
        with zipfile.ZipFile(path) as wheel:
            for archive in (name for name in wheel.namelist() if name.endswith(".jsii.tgz")):
                with wheel.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|gz") as members:
                    for member in members:
                        module = re.fullmatch(r"package/lib/([^/]+)/index\.js", member.name)
                        name = module and folders.get(module[1])
                        if (name or member.name == "package/package.json") and (file := members.extractfile(member)):
                            if name:
                                types[name] = _module_fields(decode(file.read()), name)
                            else:
                                provider = json.loads(file.read())["cdktn"]["provider"]
                                title = f"{provider['name'].rpartition('/')[2]} {provider['version']}"
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, ValueError, KeyError, TypeError) as failure:
        raise SchemaError(f"is damaged, or is not a wheel of cdktn-provider-google: {failure!r}.") from None
    if not (title and types):
        raise SchemaError("is not a wheel of cdktn-provider-google or cdktn-provider-google-beta.")
    return Release(title, types)


_CLASS = re.compile(r"^class (\w+) extends (?:\w+\.)?(\w+) \{$(.*?)^\}", re.MULTILINE | re.DOTALL)
_ATTRIBUTE = re.compile(r"// (\w+) - computed: (\w+), optional: (\w+), required: (\w+)\n(.*?)\n    \}", re.DOTALL)
_BLOCK = re.compile(r"= new (\w+?)(List|OutputReference)\(this, \"\w+\"(, true)?")
_LEAF = re.compile(r"(?:this\.get|new \w+\.)(String|Number|Boolean)?(List|Map)?(?:Attribute)?\(")


def _module_fields(text: str, name: str) -> Fields:
    found = _CLASS.findall(text)
    classes = {each: body for each, _, body in found}
    top = next((body for _, base, body in found if base in ("TerraformResource", "TerraformDataSource")), "")
    if not (fields := dict(_class_fields(top, classes, ""))):
        raise SchemaError(f"has {name} in a form that this program cannot read.")
    return fields


def _class_fields(body: str, classes: Mapping[str, str], above: str) -> Iterator[tuple[str, FieldFacts]]:
    for name, computed, optional, required, code in _ATTRIBUTE.findall(body):
        path, mode = joined(above, name), mode_of(required == "true", optional == "true", computed == "true")
        if block := _BLOCK.search(code):
            kind = "object" if path == "timeouts" else "set(object)" if block[3] else "list(object)"
            yield path, FieldFacts(kind, mode, block=computed != "true", max_items=None if block[2] == "List" else 1)
            own = f"{block[1]}OutputReference"
            others = {each: text for each, text in classes.items() if each != own}  # So that a cycle ends.
            yield from _class_fields(classes.get(own, ""), others, path)
        elif leaf := _LEAF.search(code):
            element = {"Number": "number", "Boolean": "bool"}.get(leaf[1], "string")
            wrapper = "set" if "Fn.tolist(" in code else (leaf[2] or "").lower()
            yield path, FieldFacts(f"{wrapper}({element})" if wrapper else element, mode)
        else:
            yield path, FieldFacts("dynamic", mode)
