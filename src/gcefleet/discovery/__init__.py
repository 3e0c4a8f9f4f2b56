"""The routes, names and types of the Compute Engine API, digested by scripts/digest_discovery.py."""

from gcefleet.discovery.api import VERSIONS, Api, Method, load
from gcefleet.discovery.shapes import Enum, Field, ListOf, MapOf, Object, Scalar, Shape

__all__ = ["VERSIONS", "Api", "Enum", "Field", "ListOf", "MapOf", "Method", "Object", "Scalar", "Shape", "load"]
