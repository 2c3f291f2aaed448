"""What a deployer adds to any FastAPI app works on this one."""

import pytest
from fastapi import Depends, Header, HTTPException
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse

import lextally as lt
from lextally.web import create_app

CLASSIFY = "/api/models/tickets/classify"


def test_a_dependency_guards_every_route(files, connect):
    async def check_key(x_key: str = Header("")):
        if x_key != "open":
            raise HTTPException(401, "No key.")

    app = create_app(files["tickets"], dependencies=[Depends(check_key)])
    client = connect(app)
    routes = [(method, path) for path, methods in app.openapi()["paths"].items() for method in methods]
    assert len(routes) > 10
    for method, path in [*routes, ("get", "/"), ("get", "/static/app.js")]:
        assert client.request(method, path.format(model="tickets"), json={"text": "a"}).status_code == 401, path
    assert client.post(CLASSIFY, json={"text": "charged"}, headers={"x-key": "open"}).json()["prediction"] == "billing"

    app.dependency_overrides[check_key] = lambda: None
    assert client.post(CLASSIFY, json={"text": "a"}).status_code == 200


@pytest.mark.parametrize(
    ("caught", "path", "body"),
    [
        (lt.InputError, f"{CLASSIFY}/explain", '{"text": "a", "label": "no such class"}'),
        (RequestValidationError, CLASSIFY, '{"text": 5}'),
        (RequestValidationError, CLASSIFY, '{"text'),
        (HTTPException, "/api/models/absent/classify", '{"text": "a"}'),
    ],
)
def test_an_exception_handler_rewords_a_refusal(files, connect, caught, path, body):
    app = create_app(files["tickets"])
    app.add_exception_handler(caught, lambda request, error: JSONResponse({"ours": True}, 418))
    response = connect(app).post(path, content=body)
    assert (response.status_code, response.json()) == (418, {"ours": True})


def test_an_allowed_origin_can_call_and_no_other(files, connect):
    app = create_app(files["tickets"])
    app.add_middleware(CORSMiddleware, allow_origins=["https://shop.test"], allow_methods=["POST"])
    client = connect(app)
    ours, theirs = ({"origin": f"https://{name}.test", "sec-fetch-site": "cross-site"} for name in ("shop", "other"))
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "content-type"}

    assert client.options(CLASSIFY, headers=ours | asking).status_code == 200
    response = client.post(CLASSIFY, json={"text": "charged"}, headers=ours)
    assert response.json()["prediction"] == "billing"
    assert response.headers["access-control-allow-origin"] == "https://shop.test"

    assert client.options(CLASSIFY, headers=theirs | asking).status_code == 400
    assert client.post(CLASSIFY, content='{"text": "charged"}', headers=theirs).status_code == 403
