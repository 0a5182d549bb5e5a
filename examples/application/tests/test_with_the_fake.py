"""Unit tests: the real definitions and reader, with no server."""

import app
import pytest

from sortview.testing import Fake


def task(title, state="todo", priority=1, owner="ana"):
    return {"PK": f"TASK#{title}", "title": title, "owner": owner, "state": state, "priority": priority}


@pytest.fixture
def fake(definitions):
    return Fake(definitions, key=["PK"])


def worklist(fake, cursor=None):
    return app.worklist(fake.open("tasks_by_owner"), "ana", cursor)


def test_tasks_in_hand_come_first_and_then_the_most_urgent(fake):
    for each in (task("file"), task("call", priority=9), task("write", "doing"), task("other", owner="bo")):
        fake.put(each)
    assert worklist(fake)["titles"] == ["write", "call", "file"]


def test_finished_and_deleted_tasks_leave_the_list(fake):
    for title in ("call", "file", "write"):
        fake.put(task(title))
    fake.put(task("call", "done"))
    fake.delete({"PK": "TASK#file"})
    assert worklist(fake)["titles"] == ["write"]


def test_a_long_list_comes_in_pages(fake):
    for number in range(app.PAGE_SIZE + 1):
        fake.put(task(str(number), priority=number))
    assert worklist(fake, worklist(fake)["cursor"]) == {"titles": ["0"], "cursor": None}


def test_a_new_task_shows_only_once_the_listing_has_caught_up(fake):
    with fake.lagging():
        fake.put(task("call"))
        assert worklist(fake)["titles"] == []
    assert worklist(fake)["titles"] == ["call"]
