"""Answers {"owner": "ana"} with a page of that person's tasks."""

import os
from functools import cache

import sortview

PAGE_SIZE = 20


@cache
def tasks():
    """Opened on first use and kept: a listing is thread-safe, and follows rebuilds."""
    return sortview.open(os.environ["SORTVIEW_TABLE"], "tasks_by_owner")


def worklist(listing, owner, cursor=None):
    page = listing.query(owner, limit=PAGE_SIZE, cursor=cursor)
    return {"titles": [item["title"] for item in page.items], "cursor": page.cursor}


def handler(event, context):
    return worklist(tasks(), event["owner"], event.get("cursor"))
