"""A gs:// lake with a login that holds no key. One local server is the bucket and Google's token service."""

import json

import pytest

from harvester.errors import HarvesterError
from harvester.lake.store import open_store
from tests.lake.stand_in import stand_in

TOKEN = {"access_token": "federated", "token_type": "Bearer", "expires_in": 3600}

pytestmark = pytest.mark.filterwarnings("ignore:The load_credentials_from_dict")


@pytest.fixture
def server(tmp_path, monkeypatch):
    def interfere(request):
        if request.path != "/token":
            server.tokens.add(request.headers["Authorization"])
        elif server.refuses:
            request.answer(400, b'{"error": "invalid_grant", "error_description": "hunter2"}')
        else:
            request.answer(200, json.dumps(TOKEN).encode())
        return request.path == "/token"

    with stand_in() as server:
        server.interfere, server.tokens, server.refuses = interfere, set(), False
        server.url = server.environment["GOOGLE_BASE_URL"]
        monkeypatch.setenv("GOOGLE_BASE_URL", server.url)
        monkeypatch.setenv("NO_GCE_CHECK", "true")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "login.json"))
        yield server


def log_in(folder, url, kind):
    (folder / "jwt").write_text("from-the-platform")
    federated = {
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{url}/token",
        "credential_source": {"file": str(folder / "jwt")},
    }
    person = {"type": "external_account_authorized_user", "token_url": f"{url}/token"}
    person |= dict.fromkeys(("client_id", "client_secret", "refresh_token"), "x")
    logins = {"workload": federated, "workforce": person}
    (folder / "login.json").write_text(json.dumps(logins[kind]))


@pytest.mark.parametrize("kind", ["workload", "workforce"])
def test_the_lake_opens(server, tmp_path, kind):
    log_in(tmp_path, server.url, kind)
    store = open_store("gs://lakes/team")
    store.write("note", b"kept")
    assert (store.read("note"), server.tokens) == (b"kept", {"Bearer federated"})


def test_a_refused_login_is_named_and_not_repeated(server, tmp_path):
    log_in(tmp_path, server.url, "workload")
    server.refuses = True
    with pytest.raises(HarvesterError, match="Google login was refused") as raised:
        open_store("gs://lakes/team").read("note")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("text", ["[", "[]", '{"type": "external_account"}'])
def test_a_file_that_is_no_login(server, tmp_path, text):
    (tmp_path / "login.json").write_text(text)
    with pytest.raises(HarvesterError, match="cannot be read"):
        open_store("gs://lakes/team")
