"""How the page's files are served. tests/full/test_page.py works the page in a browser."""

from pathlib import Path

ASSETS = Path(__file__).parents[2] / "src" / "server" / "web" / "assets"
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def test_every_file_is_served_as_written_without_the_key_and_under_the_policy(scripted):
    server = scripted([], "--api-key", "secret")
    files = {"/" if path.name == "index.html" else f"/assets/{path.name}": path for path in ASSETS.iterdir()}
    for address, path in files.items():
        response = server.get(address)
        assert (response.status, response.headers.get_content_type()) == (200, TYPES[path.suffix]), address
        assert response.body == path.read_bytes()
        assert response.headers.get_all("X-Content-Type-Options") == ["nosniff"]

    rules = server.get("/").headers["Content-Security-Policy"].split("; ")
    policy = dict(rule.split(" ", 1) for rule in rules)
    assert policy.pop("require-trusted-types-for") == "'script'"
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'"}
