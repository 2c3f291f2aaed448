import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lextally.web import create_app, limits

CALLS = ["keyboard/suggest", "tickets/classify", "tickets/classify/explain", "search/grade", "search/grade/explain"]
BATCHES = ["keyboard/suggest/batch", "tickets/classify/batch", "search/grade/batch"]


@pytest.mark.parametrize("call", [*CALLS, *BATCHES, "search/rank"])
def test_a_malformed_body_gets_a_plain_message(client, call):
    for body, message in [
        (b'{"text": "secret', "not valid JSON"),
        (b"", "The body: Field required"),
        (b'{"text": "secret caf\xe9"}', "UTF-8"),
        (b"[" * 100_000, "not valid JSON"),
        (rb'{"text": "secret \ud83d"}', "lone surrogate"),
        (rb'{"text": "secret \ud83d and more"}', "lone surrogate"),
        (rb'{"\udc00": "secret"}', "lone surrogate"),
        (b'["secret"]', "should be an object"),
        (b"{}", "Field required"),
    ]:
        response = client.post(f"/api/models/{call}", content=body)
        assert response.status_code == 422
        assert message in response.json()["detail"]
        assert "secret" not in response.text


def test_a_wrong_value_is_named(ask):
    assert ask("tickets/classify", 422, text=5) == "text: Input should be a valid string."
    assert ask("tickets/classify/batch", 422, texts=["a", None]) == "texts.1: Input should be a valid string."
    assert ask("keyboard/suggest", 422, text="a", k=0).startswith("k: Input should be greater than or equal to 1")
    assert ask("keyboard/suggest", 422, text="a", model="other.lxt").startswith("model: Extra inputs")
    assert ask("search/grade/batch", 422, pairs=[{"query": "a", "text": {"title": 1}}]).startswith(
        "pairs.0.text.title:"
    )
    assert "1,000 fields" in ask("tickets/classify/batch", 422, **{str(row): "a text" for row in range(1000)})


def test_an_unknown_model_or_the_wrong_kind(ask, client, files):
    assert ask("nope/suggest", 404, text="") == "There is no model 'nope'. The models are: keyboard, tickets, search."
    assert "is a classifier model" in ask("tickets/suggest", 404, text="")
    assert "takes no file" in ask("keyboard/predict", 404)
    assert client.get("/api/models/tickets.lxt").status_code == 404
    assert client.get("/static/..%2Fapp.py").status_code == 404


def test_limits_on_texts_and_batches(ask):
    assert ask("tickets/classify", text="a" * limits.TEXT_CHARACTERS)["prediction"]
    assert "at most 1000000" in ask("tickets/classify", 422, text="a" * (limits.TEXT_CHARACTERS + 1))
    assert "at most 1000000" in ask("search/grade", 422, query="a", text={"title": "a" * (limits.TEXT_CHARACTERS + 1)})
    assert "at most 100000" in ask("tickets/classify/batch", 422, texts=[""] * (limits.BATCH_ROWS + 1))
    assert "at most 10000" in ask("search/rank", 422, query="a" * (limits.QUERY_CHARACTERS + 1))
    assert "at most 20000" in ask("keyboard/suggest", 422, text="", learned="a" * (limits.LEARNED_CHARACTERS + 1))


_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(st.characters(exclude_categories=())),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "texts", "query", "pairs", "k", "learned", "label", "title"]), inner)
    ),
    max_leaves=6,
)
_SHARED_CLIENT = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@_SHARED_CLIENT
@given(call=st.sampled_from(CALLS + BATCHES), body=_JSON)
def test_no_json_breaks_the_server(client, call, body):
    assert client.post(f"/api/models/{call}", content=json.dumps(body)).status_code in (200, 422)


@_SHARED_CLIENT
@given(text=st.text(), other=st.text())
def test_any_text_is_answered(ask, text, other):
    ask("keyboard/suggest", text=text, learned=other)
    assert "".join(piece for piece, _ in ask("tickets/classify/explain", text=text)["pieces"]) == text
    ask("search/grade/explain", query=text, text=other)
    ask("search/rank", query=text)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("127.0.0.1", 200),
        ("[::1]:80", 200),
        ("LOCALHOST", 200),
        ("other.test", 400),
        ("localhost.other.test", 400),
        ("127x0x0x1", 400),
        ("", 400),
    ],
)
def test_only_loopback_hosts_are_answered(client, host, status):
    assert client.get("/api/health", headers={"host": host}).status_code == status


def test_a_deployment_names_its_hosts(files, connect):
    named, anyone = (connect(create_app(files["tickets"], hosts=hosts)) for hosts in (["ml.test"], "*"))
    statuses = [c.get("/", headers={"host": h}).status_code for c in (named, anyone) for h in ("ml.test", "other.test")]
    assert statuses == [200, 400, 200, 200]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost"}, 200),
        ({"origin": "https://behind-a-proxy.test", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": "http://other.test"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_other_sites_have_no_access(client, headers, status):
    """A page can post plain text unasked. For JSON, the browser first asks with OPTIONS."""
    call = "/api/models/keyboard/suggest"
    asked = client.options(call, headers=headers | {"access-control-request-method": "POST"})
    assert asked.is_client_error
    plain = {"content-type": "text/plain; x=application/json"}
    response = client.post(call, content='{"text": ""}', headers=headers | plain)
    assert response.status_code == status
    assert not any(name.startswith("access-control") for name in response.headers)


@pytest.mark.parametrize("path", ["/", "/static/app.js", "/api/health", "/docs"])
def test_every_response_has_the_content_security_policy(client, path):
    policy = client.get(path).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_a_body_saved_with_a_byte_order_mark_is_read(client, ask):
    body = '{"text": "I was charged twice"}'.encode("utf-8-sig")
    answer = client.post("/api/models/tickets/classify", content=body).json()
    assert answer == ask("tickets/classify", text="I was charged twice")


def test_an_unknown_encoding_is_refused_in_the_words_of_the_api(client):
    response = client.post("/api/models/tickets/predict?encoding=ansi1", content=b"text\nhello\n")
    assert response.status_code == 422
    assert response.json()["detail"].startswith('encoding="ansi1" is unknown')
