"""SSL certificates. They are not parsed, and a managed one is never issued."""

from gcefleet.emulator.documents import pick
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.stored.generic import Stored


class SslCertificates(Stored):
    names = ("sslCertificates", "regionSslCertificates")
    defaults = {"type": "SELF_MANAGED"}

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        certificate = resource.document
        if certificate["type"] == "MANAGED":
            domains = dict.fromkeys(resource.need("managed.domains"), "PROVISIONING")
            certificate["managed"].update(status="PROVISIONING", domainStatus=domains)
            return []
        given = resource.part("selfManaged") if "selfManaged" in certificate else resource
        given.need("privateKey")
        certificate["certificate"] = given.need("certificate")
        certificate["selfManaged"] = pick(certificate, "certificate")
        certificate.pop("privateKey", None)
        return []
