"""`terraform test` under Terraform 1.15, where one process serves every plan and apply of a file."""

from gcefleet.terraform.command import Command


def test_a_later_run_is_not_held_against_an_earlier_one(driver, monkeypatch):
    monkeypatch.setattr(driver, "about_to", lambda *_: None)
    driver.provider._state.command = Command("test")
    for _ in range(2):
        disk = driver.create("disk", name="data", size=10)
        assert [disk.plan().action, disk.plan().action] == ["no-op", "no-op"]
        assert disk.destroy(refresh=False).errors == []
