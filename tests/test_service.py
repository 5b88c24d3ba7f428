import asyncio
import socket
import time

import httpx
import pytest
import schemathesis
from hypothesis import given, settings
from support import COLLINS, HOPPER, covered, encoded, run, serving

from sameface.service import Limits, create_app

EILEEN, GRACE = COLLINS.read_bytes(), HOPPER.read_bytes()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving("--gallery", tmp_path_factory.mktemp("service") / "people.db", "--max-upload-mb", 2) as client:
        yield client


def test_the_service_gives_the_librarys_answers(client, verifier):
    masked = encoded(covered(COLLINS))
    answer = client.post("/verify", files={"a": EILEEN, "b": masked}, data={"fmr": "1e-3"}).json()
    for face in answer["faces"]:
        assert face.pop("crop") is None
    assert answer == verifier.verify(EILEEN, masked, fmr=1e-3).to_dict()
    assert (
        client.post("/embed", files={"photo": GRACE}).json()["embedding"] == verifier.template(GRACE).embedding.tolist()
    )
    assert 'sameface_decisions_total{outcome="match"}' in client.get("/metrics").text


def test_enrol_check_identify_and_forget(client):
    name, masked = "../Zoë <b>?&", {"photo": encoded(covered(COLLINS))}
    assert client.post("/enroll", data={"name": name}, files={"photos": EILEEN}).json()["added"] == 1
    assert client.post("/enroll", data={"name": name}, files={"photos": GRACE}).status_code == 422
    assert client.post("/verify-as", data={"name": name}, files=masked).json()["match"] is True
    assert [client.post("/identify", files=files).json()["name"] for files in (masked, {"photo": GRACE})] == [
        name,
        None,
    ]
    assert client.get("/people").json() == {name: 1}
    assert [client.delete("/people", params={"name": name}).status_code for _ in range(2)] == [200, 404]


def test_bad_input_is_explained(client):
    answer = client.post("/verify", files={"a": EILEEN, "b": b"junk"}).json()
    assert (answer["match"], "not an image" in answer["reason"]) == (None, True)
    assert "supports" in client.post("/verify", files={"a": EILEEN, "b": GRACE}, data={"fmr": "1e-9"}).json()["detail"]


@pytest.mark.parametrize(
    "fields",
    [{"fmr": "0.5"}, {"fmr": "nan"}, {"fmr": "often"}, {"crops": "perhaps"}, {"FMR": "1e-5"}, {"fmr": ["1e-5", "0.1"]}],
)
def test_fields_outside_the_description_are_refused(client, fields):
    assert client.post("/verify", files={"a": EILEEN, "b": GRACE}, data=fields).status_code == 422


def test_a_rate_in_the_query_is_not_silently_ignored(client):
    answer = client.post("/verify?fmr=1e-5", files={"a": EILEEN, "b": GRACE})
    assert (answer.status_code, "form fields" in answer.json()["detail"]) == (422, True)


def test_a_port_in_use_is_an_ordinary_error(client):
    result = run("serve", "--port", client.base_url.port)
    assert (result.returncode, "could not start" in result.stderr) == (2, True)


def test_a_path_is_never_opened(client):
    assert client.post("/embed", data={"photo": str(COLLINS)}).status_code == 422
    assert client.post("/embed", files={"photo": str(COLLINS).encode()}).status_code == 422


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example"},
        {"Host": "localhost.example"},
    ],
)
def test_other_web_pages_are_refused(client, headers):
    assert client.post("/enroll", data={"name": "x"}, files={"photos": EILEEN}, headers=headers).status_code == 403
    assert client.get("/people", headers=headers).status_code == 403


def begin_upload(client, length):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=20)
    head = "POST /embed HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=B"
    connection.sendall(f"{head}\r\nContent-Length: {length}\r\n\r\n".encode())
    return connection


PART = b'--B\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
BODY = PART + GRACE + b"\r\n--B--\r\n"


def test_a_large_upload_is_refused_unread(client):
    with begin_upload(client, 2_000_001) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    chunks = iter([PART, *[bytes(100_000)] * 21])
    assert (
        client.post("/embed", content=chunks, headers={"Content-Type": "multipart/form-data; boundary=B"}).status_code
        == 413
    )


def test_overload_is_refused_and_shutdown_finishes_what_it_accepted():
    with serving("--queue", 1) as client, begin_upload(client, len(BODY)) as held:
        client.get("/health")  # by now the held request has its place
        refused = client.post("/embed", files={"photo": b"small"})
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert client.get("/health").status_code == client.get("/metrics").status_code == 200
        client.server.terminate()
        time.sleep(0.5)
        held.sendall(BODY)
        assert held.recv(12) == b"HTTP/1.1 200"
        assert "embed" not in client.server.communicate(timeout=20)[1]


def test_a_stalled_upload_gives_up_its_place(verifier):
    async def stalled():
        yield PART
        await asyncio.sleep(30)

    async def ask():
        transport = httpx.ASGITransport(create_app(verifier, limits=Limits(upload_seconds=0.1)))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.post(
                "/embed", content=stalled(), headers={"Content-Type": "multipart/form-data; boundary=B"}
            )

    assert asyncio.run(ask()).status_code == 408


def test_other_addresses_need_a_key():
    result = run("serve", "--host", "0.0.0.0")
    assert (result.returncode, "SAMEFACE_API_KEY" in result.stderr) == (2, True)


def test_the_key_guards_everything_but_health_and_the_page():
    with serving(SAMEFACE_API_KEY="open sesame") as client:
        offers = [
            {},
            {"Authorization": "Bearer open"},
            {"Authorization": "Bearer open sesame"},
            {"X-API-Key": "open sesame"},
        ]
        assert [client.post("/embed", files={"photo": GRACE}, headers=offer).status_code for offer in offers] == [
            401,
            401,
            200,
            200,
        ]
        assert [client.get(path).status_code for path in ("/", "/health", "/metrics", "/people")] == [
            200,
            200,
            401,
            401,
        ]


def test_the_api_keeps_to_its_description(client):
    description = schemathesis.openapi.from_url(str(client.base_url.join("/openapi.json")))
    operations = [result.ok() for result in description.get_all_operations()]
    assert len(operations) == 9
    # Random bytes fit the description of a photo, and a form cannot tell a one-item list from its item.
    undecidable = [schemathesis.checks.positive_data_acceptance, schemathesis.checks.negative_data_rejection]
    for operation in operations:

        @settings(max_examples=20)
        @given(operation.as_strategy() | operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE))
        def check(case):
            case.call_and_validate(excluded_checks=undecidable)

        check()
