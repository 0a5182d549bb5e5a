import os

import boto3
import pytest
from moto import mock_aws

import sortview
from sortview.dynamo import aws
from sortview_processor.testing import attach
from tests.support import desk
from tests.support.desk import ticket
from tests.support.site import Site


@pytest.mark.parametrize("view", ["NEW_AND_OLD_IMAGES", "KEYS_ONLY"])
def test_it_builds_and_catches_up_under_moto(tmp_path, view):
    (path := tmp_path / "d.toml").write_text(desk.TICKETS + 'count = "status"')
    del os.environ["AWS_ENDPOINT_URL"]  # moto answers in this process, and only AWS's own host names.
    with mock_aws():
        site = Site(aws.connect(), tmp_path).create_source(view)
        site.put(*map(ticket, range(30)))
        attached = attach(site.source, site.table, path)
        listing = sortview.open(site.table, "tickets", client=boto3.client("dynamodb"))
        site.put(ticket(1, "pending"))
        assert listing.counts("A") == {"open": 30}
        attached.catch_up()
        assert listing.counts("A") == {"open": 29, "pending": 1}
