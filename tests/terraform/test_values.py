from gcefleet.terraform.values import sharing


def test_sharing_keeps_the_value_and_takes_over_its_equal_parts():
    like = {"name": "a", "disks": [{"size": 10, "labels": {"x": "y"}}], "tags": ["ssh", "web"], "only": 1}
    value = {"name": "b", "disks": [{"size": 20, "labels": {"x": "y"}}, {}], "tags": ["ssh"], "own": None}

    shared = sharing(value, like)

    assert shared == value
    assert shared["disks"][0]["labels"] is like["disks"][0]["labels"]
