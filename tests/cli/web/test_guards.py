import io
import json
import re
import stat

import pytest
from PIL import ExifTags, Image

import lacq
from kgstore.errors import InputError
from lacq_cli.web.app import STATIC
from lacq_cli.web.guards import MAX_BODY, Access
from lacq_cli.web.server import access_for

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def empty(tmp_path):
    with lacq.Workspace(tmp_path / "empty") as workspace:
        yield workspace


def test_foreign_hosts_and_origins_are_refused(client_of, empty):
    client = client_of(empty)
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:8000", "[::1]:8000"):
        assert client.get("/api/workspace", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200
    foreign = [
        *({"Host": host} for host in ("other.test", "localhost.other.test", "localhost@other.test", "192.0.2.1", "")),
        *({"Origin": origin} for origin in ("http://other.test", "http://localhost:8001", "null")),
        *({"Sec-Fetch-Site": site} for site in ("cross-site", "same-site")),
    ]
    for headers in foreign:
        assert client.get("/api/workspace", headers=headers).status_code == 403, headers
        assert client.post("/api/classes", headers=headers, json={"name": "x"}).status_code == 403, headers
    assert client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200  # a link to the page


def test_with_a_token_every_route_to_data_needs_it(client_of, empty):
    client = client_of(empty, Access(TOKEN, frozenset({"lab.test"})))
    paths = client.get("/openapi.json").json()["paths"]
    for path in set(paths) - {"/health", "/api/sign-in"}:
        for method in paths[path]:
            assert client.request(method, path, headers={"Authorization": "Bearer wrong"}).status_code == 401, path
    assert client.get("/health").json() == {"status": "ok"}
    for host, status in {"lab.test": 200, "192.0.2.1:8000": 200, "other.test": 403}.items():
        assert (
            client.get("/api/workspace", headers={"Authorization": f"Bearer {TOKEN}", "Host": host}).status_code
            == status
        )
    assert client.post("/api/sign-in", json={"token": "wröng"}).status_code == 401
    assert TOKEN not in client.post("/api/sign-in", json={"token": [TOKEN]}).text
    cookie = client.post("/api/sign-in", json={"token": TOKEN}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert client.get("/api/workspace").status_code == 200


def test_any_address_but_loopback_gets_a_token(tmp_path, monkeypatch):
    for host in ("127.0.0.1", "localhost", "::1"):
        assert access_for(host, (), tmp_path) == (Access(), None)
    for host, names in [("0.0.0.0", ()), ("::", ()), ("", ()), ("lab.test", ()), ("127.0.0.1", ("proxy.test",))]:
        access, file = access_for(host, names, tmp_path)
        assert file.read_text().strip() == access.token and len(access.token) > 40
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv("LACQ_TOKEN", TOKEN)
    assert access_for("127.0.0.1", (), tmp_path)[0].token == TOKEN
    monkeypatch.setenv("LACQ_TOKEN", "short")
    with pytest.raises(InputError, match="at least 16"):
        access_for("0.0.0.0", (), tmp_path)


def test_large_and_deep_requests_are_refused(client_of, empty):
    client, headers = client_of(empty), {"Content-Type": "application/json"}
    large = json.dumps({"name": "x" * MAX_BODY}).encode()
    assert client.post("/api/classes", content=large, headers=headers).status_code == 413
    assert client.post("/api/classes", content=iter([large[:9], large[9:]]), headers=headers).status_code == 413
    assert client.post("/api/classes", content=b"[" * 100_000, headers=headers).status_code == 400


def test_the_page_may_load_nothing_from_elsewhere(client_of, empty):
    client = client_of(empty)
    policy = client.get("/").headers["Content-Security-Policy"]
    assert set(re.findall(r"-src ([^;]*)", policy)) == {"'none'", "'self'"}
    assert [client.get(path).status_code for path in ("/docs", "/redoc", "/static/%2e%2e/app.py")] == [404] * 3
    assert not [file for file in STATIC.rglob("*.*") if file.suffix != ".svg" and "://" in file.read_text()]


def test_only_photographs_inside_the_image_folder_are_served(client_of, empty, tmp_path):
    folder, outside = tmp_path / "photos", tmp_path / "outside.png"
    folder.mkdir()
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    for path in (folder / "inside.png", outside):
        Image.new("RGB", (40, 30)).save(path)
    Image.new("RGB", (40, 30)).save(folder / "sideways.jpg", exif=turned)
    (folder / "link.png").symlink_to(outside)
    (folder / "text.png").write_text("not a photograph")
    (folder / "outside.txt").touch()
    files = {"inside": "inside.png", "sideways": "sideways.jpg", "link": "link.png", "text": "text.png"}
    files |= {"up": "../outside.png", "absolute": str(outside), "../outside": None}
    box = {"name": "thing", "x": 0, "y": 0, "w": 9, "h": 9}
    scenes = {key: {"width": 40, "height": 30, "file": file, "objects": {key: box}} for key, file in files.items()}
    (tmp_path / "scenes.json").write_text(json.dumps(scenes))
    lacq.ingest(empty, tmp_path / "scenes.json", images=folder)
    client = client_of(empty)
    replies = {image: client.get("/api/photo", params={"image": image, "w": 20}) for image in [*files, str(outside)]}
    sizes = {image: Image.open(io.BytesIO(reply.content)).size for image, reply in replies.items() if reply.is_success}
    assert sizes == dict.fromkeys(["inside", "sideways", "link"], (20, 30))
