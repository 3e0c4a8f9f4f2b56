"""The routes, names and types of the Compute Engine API, digested by dev/digest_discovery.py."""

from gcefleet.emulator.discovery.api import VERSIONS, Api, Method, load
from gcefleet.emulator.discovery.shapes import Enum, Field, ListOf, MapOf, Object, Scalar, Shape

__all__ = ["VERSIONS", "Api", "Enum", "Field", "ListOf", "MapOf", "Method", "Object", "Scalar", "Shape", "load"]
