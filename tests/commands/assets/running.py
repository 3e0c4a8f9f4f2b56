import json

from click.testing import CliRunner

from gcefleet.cli.main import main


def run(content, *options):
    content = json.dumps(content) if isinstance(content, dict) else content
    return CliRunner().invoke(main, ["assets", *options], input=content, catch_exceptions=False)


def assets(content, *options):
    result = run(content, *options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def data(content, *options):
    """By the end of each asset's name, such as disks/d."""
    return {"/".join(each["name"].split("/")[-2:]): each["resource"]["data"] for each in assets(content, *options)}


def leaves(value, path=""):
    if not value or not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves(item, f"{path}.{key}").items()}


def differences(one, other):
    one, other = leaves(one), leaves(other)
    return {at: (one.get(at), other.get(at)) for at in one | other if one.get(at) != other.get(at)}
