"""Stepping in between a command's calls to AWS, so that a race happens at a chosen point."""

import threading
import time
from contextlib import contextmanager
from unittest import mock

from botocore.client import BaseClient
from botocore.exceptions import ClientError

from sortview.dynamo.clock import Clock


@contextmanager
def before_each_call(site, hook):
    """Run `hook(operation, request)` first; a reply from it stands in for the engine's.

    Hooks run one at a time. The site's own client, and calls made by a hook, go straight through.
    """
    real, turn, inside = BaseClient._make_api_call, threading.Lock(), threading.local()

    def call(client, operation, request):
        if client is not site.client and not getattr(inside, "hook", False):
            with turn:
                inside.hook = True
                try:
                    reply = hook(operation, request)
                finally:
                    inside.hook = False
            if reply is not None:
                return reply
        return real(client, operation, request)

    with mock.patch.object(BaseClient, "_make_api_call", call):
        yield


@contextmanager
def once_before(site, wanted, action, skip=0):
    """Run `action` before the first such operation, after `skip` of them. It must come."""
    seen = []

    def hook(operation, request):
        if operation == wanted:
            seen.append(operation)
            if len(seen) == skip + 1:
                action()

    with before_each_call(site, hook):
        yield
    assert len(seen) > skip


def denying(site, *operations):
    def hook(operation, request):
        if operation in operations:
            error = {"Code": "AccessDeniedException", "Message": "not authorized"}
            raise ClientError({"Error": error}, operation)

    return before_each_call(site, hook)


@contextmanager
def clock_ahead(seconds):
    """DynamoDB's clock and the machine's alike. It gives a function that sets another lead."""
    lead, now, machine = [seconds], Clock.now, time.time
    with (
        mock.patch("time.time", side_effect=lambda: machine() + lead[0]),
        mock.patch.object(Clock, "now", lambda clock: now(clock) + lead[0] * (clock._offset is not None)),
    ):
        yield lambda other: lead.insert(0, other)


def interrupted_apply(site, definitions, *arguments, after=0):
    """Press Ctrl-C once `after` transactions have been sent, leaving a generation building."""
    sent = []

    def hook(operation, request):
        if operation == "TransactWriteItems":
            sent.append(operation)
            if len(sent) > after:
                raise KeyboardInterrupt

    with before_each_call(site, hook), clock_ahead(-2):
        result = site.apply(definitions, *arguments)
    assert result.code == 130, result.err
