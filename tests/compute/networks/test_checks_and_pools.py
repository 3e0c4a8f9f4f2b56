"""Health checks and target pools."""

import pytest

from tests.support.life_cycle import change_in_place, create_sample
from tests.support.terraform import PROJECT, ZONE


@pytest.mark.parametrize(
    ("block", "probe", "protocol", "port"),
    [
        ("http", {"request_path": "/up"}, "HTTP", 80),
        ("https", {"port_specification": "USE_FIXED_PORT"}, "HTTPS", 443),
        ("http2", {"port_specification": "USE_SERVING_PORT"}, "HTTP2", None),
        ("ssl", {"port_name": "tls", "port_specification": "USE_NAMED_PORT"}, "SSL", None),
        ("grpc", {"port": 50051}, "GRPC", 50051),
        ("grpc_tls", {"port": 50052}, "GRPC_WITH_TLS", 50052),
    ],
)
def test_a_check_changes_its_protocol_in_place(driver, cloud, block, probe, protocol, port):
    check = create_sample(driver, "health check")
    change_in_place(check, tcp_health_check=[], **{f"{block}_health_check": [probe]})

    actual = cloud.get(check["id"])
    [sent] = [value for key, value in actual.items() if key.endswith("HealthCheck")]
    assert (actual["type"], sent.get("port")) == (protocol, port)


def test_a_check_returns_to_its_defaults(driver, cloud):
    check = create_sample(driver, "full health check")
    change_in_place(check, description=None, check_interval_sec=None, timeout_sec=None, log_config=[{"enable": False}])

    actual = cloud.get(check["id"])
    assert (actual.get("description", ""), actual["checkIntervalSec"], actual["timeoutSec"]) == ("", 5, 5)
    assert not actual.get("logConfig", {}).get("enable")


def test_drift_in_a_check_is_undone(driver, cloud):
    check = create_sample(driver, "full health check")
    cloud.write("PATCH", check["id"], {"httpsHealthCheck": {"port": 8443}})

    assert check.apply().action == "update"
    assert cloud.get(check["id"])["httpsHealthCheck"]["port"] == 443


@pytest.mark.parametrize(
    ("block", "probe", "attribute"),
    [
        ("http_health_check", {"port": 80, "port_specification": "USE_SERVING_PORT"}, "port"),
        ("ssl_health_check", {"port_name": "tls", "port_specification": "USE_SERVING_PORT"}, "port_name"),
        ("tcp_health_check", {"port_specification": "USE_NAMED_PORT"}, "port_specification"),
        ("grpc_health_check", {"grpc_service_name": "db"}, "port"),
    ],
)
def test_a_port_that_cannot_work_fails_the_plan(driver, block, probe, attribute):
    step = driver.resource("health_check").plan({"name": "alive", block: [probe]}, check=False)

    assert [each.path for each in step.errors] == [(block, 0, attribute)]


def members(cloud, pool):
    return sorted(link.rpartition("/")[2] for link in cloud.get(pool["id"]).get("instances", []))


def test_the_members_of_a_pool(driver, cloud):
    pool = create_sample(driver, "full target pool")
    link = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/zones/{ZONE}/instances"
    assert pool.edit(instances=[f"{link}/web-2", f"{ZONE}/web-1"]).action == "no-op"

    change_in_place(pool, instances=[f"{link}/web-2", f"{link}/web-3"])
    assert members(cloud, pool) == ["web-2", "web-3"]

    cloud.write("POST", f"{pool['id']}/addInstance", {"instances": [{"instance": f"{link}/stray"}]})
    assert pool.plan(pool.config | {"instances": None}).action == "no-op"
    change_in_place(pool, instances=[])
    assert members(cloud, pool) == []


def test_the_check_of_a_pool(driver, cloud):
    for name in ("old", "new"):
        cloud.write("POST", "global/httpHealthChecks", {"name": name})
    pool = create_sample(driver, "target pool", health_checks=["old"])

    change_in_place(pool, health_checks=["new"])
    assert [link.rpartition("/")[2] for link in cloud.get(pool["id"])["healthChecks"]] == ["new"]
    change_in_place(pool, health_checks=None)
    assert "healthChecks" not in cloud.get(pool["id"])


def test_a_new_backup_keeps_the_failover_ratio(driver, cloud):
    first, second = (driver.create("target_pool", name=name) for name in ("first", "second"))
    pool = create_sample(driver, "target pool", backup_pool=first["self_link"], failover_ratio=0.5)
    change_in_place(pool, backup_pool="second")

    actual = cloud.get(pool["id"])
    assert (actual["backupPool"], actual["failoverRatio"]) == (second["self_link"], 0.5)
