"""What every stored collection gets from the discovery digest."""

import pytest

from gcefleet.emulator.discovery import MapOf, Object, load
from gcefleet.emulator.services.stored import STORED
from tests.emulator.direct import Direct
from tests.emulator.support import REGION, FailedError, RefusedError, relative

NETWORK = "global/networks/default"


def url_map(api, name="map"):
    return api.insert("global/urlMaps", name=name, defaultService=api.insert("global/backendServices", name=name))


def test_an_aggregated_list_has_a_field_for_the_collection_of_its_path():
    api = load("beta")
    for name in (name for service in STORED for name in service.names):
        if method := api.services[name].get("aggregatedList"):
            items = api.fields(method.response)["items"].shape
            assert isinstance(items, MapOf)
            assert isinstance(items.value, Object)
            assert {method.path.rpartition("/")[2], "resources"} & api.fields(items.value.schema).keys(), name


def test_twins_are_listed_together(api):
    api.insert("global/sslPolicies", name="a")
    api.insert(f"{REGION}/sslPolicies", name="b", profile="MODERN")
    found = api.get("aggregated/sslPolicies")["items"]
    assert [found[scope]["sslPolicies"][0]["profile"] for scope in ("global", REGION)] == ["COMPATIBLE", "MODERN"]


def test_a_nested_link_must_resolve_and_keeps_its_target_in_use(api):
    matchers = [{"name": "m", "pathRules": [{"paths": ["/a"], "service": "global/backendBuckets/b"}]}]
    with pytest.raises(RefusedError, match=r"404 .*backendBuckets/b"):
        api.insert("global/urlMaps", name="map", pathMatchers=matchers)
    bucket = api.insert("global/backendBuckets", name="b", bucketName="b")
    path = api.insert("global/urlMaps", name="map", pathMatchers=matchers)
    assert api.get(path)["pathMatchers"][0]["pathRules"][0]["service"] == api.get(bucket)["selfLink"]
    with pytest.raises(RefusedError, match="already being used by 'projects/p/global/urlMaps/map'"):
        api.write("DELETE", bucket)
    api.write("PUT", path, {"name": "map"})
    api.write("DELETE", bucket)


def test_a_link_must_point_into_the_right_collection_and_region(api):
    with pytest.raises(RefusedError, match="malformed"):
        api.insert("global/targetHttpProxies", name="a", urlMap=NETWORK)
    elsewhere = api.insert("regions/us-east1/urlMaps", name="map")
    with pytest.raises(RefusedError, match="same region"):
        api.insert(f"{REGION}/targetHttpProxies", name="a", urlMap=elsewhere)


def test_names_of_other_services_are_not_looked_up(api):
    certificate = "//certificatemanager.googleapis.com/projects/p/locations/global/certificates/c"
    proxy = api.insert("global/targetHttpsProxies", name="a", urlMap=url_map(api), sslCertificates=[certificate])
    group = api.insert(f"{REGION}/networkEndpointGroups", name="a", cloudRun={"service": "web"})
    assert (api.get(proxy)["sslCertificates"], api.get(group)["cloudRun"]) == ([certificate], {"service": "web"})


def test_a_stale_fingerprint_is_refused_even_if_the_content_is_back(api):
    path = api.insert("global/sslPolicies", name="a")
    first = api.get(path)["fingerprint"]
    api.write("PATCH", path, {"profile": "MODERN", "fingerprint": first})
    api.write("PATCH", path, {"profile": "COMPATIBLE"})
    with pytest.raises(RefusedError, match="412"):
        api.write("PATCH", path, {"profile": "MODERN", "fingerprint": first})


def test_a_setter_changes_its_field_and_an_update_leaves_it(api):
    proxy = api.insert("global/targetHttpProxies", name="a", urlMap=url_map(api))
    api.write("POST", "targetHttpProxies/a/setUrlMap", {"urlMap": url_map(api, "other")})
    assert api.get(proxy)["urlMap"].endswith("/other")
    service, policy = "global/backendServices/map", api.insert("global/securityPolicies", name="edge")
    api.write("POST", f"{service}/setEdgeSecurityPolicy", {"securityPolicy": policy})
    api.write("PUT", service, {"timeoutSec": 5})
    assert relative(api.get(service)["edgeSecurityPolicy"]) == f"projects/p/{policy}"
    api.write("POST", f"{service}/setEdgeSecurityPolicy", {})
    assert "edgeSecurityPolicy" not in api.get(service)


def test_rules_go_by_priority_and_a_mask_clears_a_field(api):
    path = api.insert("global/securityPolicies", name="a")
    rule = {"priority": 5, "action": "deny(403)", "redirectOptions": {"type": "GOOGLE_RECAPTCHA"}}
    api.write("POST", f"{path}/addRule", rule)
    with pytest.raises(RefusedError, match="same priority"):
        api.write("POST", f"{path}/addRule", rule)
    api.write("POST", f"{path}/patchRule", {"action": "allow"}, priority=5, updateMask="redirect_options")
    patched = api.get(f"{path}/getRule", priority=5)
    assert (patched["action"], "redirectOptions" in patched) == ("allow", False)
    assert [each["priority"] for each in api.get(path)["rules"]] == [5, 2**31 - 1]
    api.write("POST", f"{path}/removeRule", priority=5)
    with pytest.raises(RefusedError, match="does not exist"):
        api.get(f"{path}/getRule", priority=5)


def test_an_association_keeps_its_network_and_its_policy_in_use(api):
    network = api.insert("global/networks", name="n", autoCreateSubnetworks=False)
    first, second = (api.insert("global/firewallPolicies", name=name) for name in "ab")
    api.write("POST", f"{first}/addAssociation", {"name": "x", "attachmentTarget": network})
    assert api.get(f"{first}/getAssociation", name="x")["shortName"] == "a"
    with pytest.raises(RefusedError, match="already has a firewall policy"):
        api.write("POST", f"{second}/addAssociation", {"name": "x", "attachmentTarget": network})
    with pytest.raises(FailedError, match="firewallPolicies/a"):
        api.write("DELETE", network)
    with pytest.raises(RefusedError, match="networks/n"):
        api.write("DELETE", first)
    api.write("POST", f"{first}/removeAssociation", name="x")
    api.write("DELETE", network)


def test_labels_need_their_fingerprint(api):
    path = api.insert(f"{REGION}/vpnGateways", name="a", network=NETWORK)
    body = {"labels": {"a": "b"}, "labelFingerprint": api.get(path)["labelFingerprint"]}
    api.write("POST", f"{path}/setLabels", body)
    assert api.get(path)["labels"] == {"a": "b"}
    with pytest.raises(RefusedError, match="412"):
        api.write("POST", f"{path}/setLabels", body)


def test_secrets_are_not_kept(api):
    gateway = api.insert(f"{REGION}/vpnGateways", name="a", network=NETWORK)
    service = api.insert("global/backendServices", name="a", iap={"enabled": True, "oauth2ClientSecret": "hush"})
    api.write("POST", f"{service}/addSignedUrlKey", {"keyName": "k", "keyValue": "hush"})
    paths = [
        service,
        api.insert("global/sslCertificates", name="a", certificate="public", privateKey="hush"),
        api.insert(f"{REGION}/vpnTunnels", name="a", vpnGateway=gateway, sharedSecret="hush"),
        api.insert(
            f"{REGION}/routers", name="a", network=NETWORK, md5AuthenticationKeys=[{"name": "k", "key": "hush"}]
        ),
    ]
    assert [path for path in paths if "hush" in repr(api.stored(path))] == []
    assert api.get(service)["cdnPolicy"]["signedUrlKeyNames"] == ["k"]


def test_only_strict_mode_refuses_a_name_in_snake_case(api):
    with pytest.raises(RefusedError, match="Unknown name"):
        api.insert("global/backendServices", name="a", timeout_sec=7)
    lenient = Direct(strict=False)
    assert lenient.get(lenient.insert("global/backendServices", name="a", timeout_sec=7))["timeoutSec"] == 7


def test_a_list_within_a_list_of_rules_is_flattened(api):
    path = api.insert("global/firewallPolicies", name="a")
    api.write("PATCH", path, {"rules": [{"priority": 1, "action": "allow"}, [{"priority": 2, "action": "deny"}]]})
    assert [rule["priority"] for rule in api.get(path)["rules"][:3]] == [1, 2, 2**31 - 4]
