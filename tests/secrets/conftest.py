import json
import os
import re
import threading

import pytest

from tests.secrets.clouds import AWS_KEYS, CLIENT, PRIVATE_KEY, SECRET, TENANT, Cloud
from tests.secrets.loopback import confine
from tests.support.locations import ROOT
from tests.support.waiting import until


@pytest.fixture
def cloud(start, prometheus, tmp_path, monkeypatch):
    """Each library finds this in place of its cloud, here and in the programs that the test starts."""
    cloud = Cloud(start, prometheus.url, tmp_path)
    confine(monkeypatch.setattr)
    (tmp_path / "sitecustomize.py").write_text("from tests.secrets.loopback import confine\nconfine()")
    for name in list(os.environ):
        if re.match("(?i)(aws|azure|google|gce|cloudsdk|identity|msi|imds)_|.*_proxy$", name):
            monkeypatch.delenv(name)
    address = cloud.issuer.url.removeprefix("http://")
    environment = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), str(ROOT), os.getenv("PYTHONPATH")])),
        "HOME": tmp_path,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"{cloud.issuer.url}/sts",
        "AZURE_AUTHORITY_HOST": cloud.secure_issuer.url,
        "REQUESTS_CA_BUNDLE": cloud.ca_file,
        "IDENTITY_ENDPOINT": f"{cloud.issuer.url}/msi/token",
        "IDENTITY_HEADER": "header",
        "GCE_METADATA_HOST": address,
        "GCE_METADATA_IP": address,
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    yield cloud
    cloud.issuer.closing.set()
    cloud.secure_issuer.closing.set()
    # No login may outlive its confinement.
    until(lambda: not any(thread.name == "login" for thread in threading.enumerate()), every=0.01)


@pytest.fixture
def logins(cloud, tmp_path):
    """The plainest settings for each key."""
    token_url, key_file = f"{cloud.issuer.url}/token", tmp_path / "account.json"
    account = {"type": "service_account", "client_email": CLIENT, "private_key": PRIVATE_KEY}
    key_file.write_text(json.dumps(account | {"token_uri": token_url}))
    return {
        "oauth2": {"client_id": CLIENT, "client_secret": SECRET, "token_url": token_url},
        "sigv4": AWS_KEYS | {"region": "eu-west-1", "role_arn": "arn:aws:iam::123456789012:role/reader"},
        "azuread": {"oauth": {"client_id": CLIENT, "client_secret": SECRET, "tenant_id": TENANT}},
        "google_iam": {"credentials_file": str(key_file)},
    }
