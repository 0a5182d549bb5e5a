"""A client that misbehaves as DynamoDB may and no local engine does."""

import random
import threading
from collections import Counter

from botocore.exceptions import ClientError, ReadTimeoutError


def refusal(code, operation="TransactWriteItems", **more):
    return ClientError({"Error": {"Code": code, "Message": "injected"}, **more}, operation)


def cancellation(actions, at, code):
    reasons = [{"Code": code if index == at else "None"} for index in range(len(actions))]
    return refusal("TransactionCanceledException", CancellationReasons=reasons)


class Intercepted:
    """Passes every call through `intercept(operation, request, send)`, and keeps a log of them."""

    def __init__(self, client, intercept=lambda operation, request, send: send(**request)):
        self._client, self._intercept = client, intercept
        self.calls = []

    def __getattr__(self, operation):
        def call(**request):
            self.calls.append((operation, request))
            return self._intercept(operation, request, getattr(self._client, operation))

        return call


class Unreliable:
    """An `intercept` under which a share of calls is throttled, conflicts, is partial or loses its reply."""

    def __init__(self, seed, share):
        self._chance, self._share, self._lock = random.Random(seed), share, threading.Lock()
        self.injected = Counter()

    def __call__(self, operation, request, send):
        kinds = {
            "transact_write_items": ["throttled", "TransactionConflict", "ThrottlingError", "reply lost"],
            "batch_get_item": ["throttled", "partial"],
        }.get(operation, ["throttled"])
        with self._lock:
            kind = self._chance.choice(kinds) if self._chance.random() < self._share else None
            self.injected[kind] += 1
        if kind is None:
            return send(**request)
        if kind == "throttled":
            raise refusal("ProvisionedThroughputExceededException")
        if kind == "reply lost":
            send(**request)
            raise ReadTimeoutError(endpoint_url="loopback")
        if kind == "partial":
            return partial_read(request, send)
        raise cancellation(request["TransactItems"], 0, kind)


def partial_read(request, send):
    ((table, asked),) = request["RequestItems"].items()
    half = len(asked["Keys"]) // 2
    served = send(RequestItems={table: asked | {"Keys": asked["Keys"][:half]}}) if half else {"Responses": {}}
    return served | {"UnprocessedKeys": {table: asked | {"Keys": asked["Keys"][half:]}}}
