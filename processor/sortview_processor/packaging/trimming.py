"""Leaving out the SDK data that the functions never use.

For its first client, botocore lists the folder of every service and parses the endpoints of them all.
"""

import gzip
import json
from collections.abc import Mapping

SERVICES = frozenset(
    {"cloudformation", "cloudwatch", "dynamodb", "dynamodbstreams", "lambda", "s3", "stepfunctions", "sts"}
)
"""The only services that a function can connect to. STS is there for botocore's own use."""

_DATA = "botocore/data/"
_ENDPOINTS = _DATA + "endpoints.json"


def trimmed(files: Mapping[str, bytes]) -> dict[str, bytes]:
    kept = {name: content for name, content in files.items() if _is_used(name)}
    prefixes = {
        json.loads(gzip.decompress(content))["metadata"]["endpointPrefix"]
        for name, content in kept.items()
        if name.startswith(_DATA) and name.endswith("/service-2.json.gz")
    }
    endpoints = json.loads(kept[_ENDPOINTS])
    for partition in endpoints["partitions"]:
        partition["services"] = {
            name: each for name, each in partition["services"].items() if name in prefixes
        }
    return kept | {_ENDPOINTS: json.dumps(endpoints, separators=(",", ":")).encode()}


def _is_used(name: str) -> bool:
    match name.split("/"):
        case ["botocore" | "boto3", "data", service, _, *_]:
            return service in SERVICES
        case ["pydantic", "v1", *_]:
            return False
    return True
