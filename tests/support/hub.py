"""A server on loopback that speaks as much of the Hub's protocol as fetching a dataset or a model takes."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Hub:
    """`repos` is {repo id: {branch or tag: folder}}. The rest set up faults and record downloads."""

    repos: dict = field(default_factory=dict)
    branches: set = field(default_factory=lambda: {"main"})
    private: set = field(default_factory=set)
    gated: set = field(default_factory=set)
    token: str = "hf_secret"
    limited: bool = False
    cut: str | None = None
    downloads: list = field(default_factory=list)
    url: str = ""


def commit_of(folder):
    return hashlib.sha1(str(folder).encode()).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        path = unquote(urlsplit(self.path).path)
        match = re.fullmatch(
            r"(?:/api)?(?:/datasets|/models)?/([^/]+/[^/]+)/(refs|revision|tree|resolve)/?([^/]*)/?(.*)", path
        )
        if hub.limited:
            return self._send(429, headers={"Retry-After": "0"})
        repo, verb, revision, file = match.groups() if match else (None,) * 4
        known = self.headers.get("Authorization") == f"Bearer {hub.token}"
        if repo not in hub.repos or (repo in hub.private and not known):
            return self._send(401, headers={"X-Error-Code": "RepoNotFound"})
        revisions = hub.repos[repo]
        if verb == "refs":
            refs = [
                {"name": n, "ref": f"refs/{n}", "targetCommit": commit_of(f)} for n, f in revisions.items()
            ]
            tags = [ref for ref in refs if ref["name"] not in hub.branches]
            return self._json(
                {"branches": [ref for ref in refs if ref not in tags], "tags": tags, "converts": []}
            )
        folder = (revisions | {commit_of(each): each for each in revisions.values()}).get(revision)
        if folder is None:
            return self._send(404, headers={"X-Error-Code": "RevisionNotFound"})
        files = {each.relative_to(folder).as_posix(): each for each in folder.rglob("*") if each.is_file()}
        if verb == "revision":
            return self._json(
                {"id": repo, "sha": commit_of(folder), "siblings": [{"rfilename": f} for f in files]}
            )
        if verb == "tree":
            return self._json(
                [
                    {"type": "file", "path": n, "size": f.stat().st_size, "oid": commit_of(f)}
                    for n, f in files.items()
                ]
            )
        if repo in hub.gated and not known:
            return self._send(403, headers={"X-Error-Code": "GatedRepo"})
        headers = {"X-Repo-Commit": commit_of(folder)}
        if file not in files:
            return self._send(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        if self.command == "GET":
            hub.downloads.append(file)
        headers["ETag"] = f'"{commit_of(files[file])}"'
        return self._send(200, files[file].read_bytes(), headers, whole=file != hub.cut)

    do_HEAD = do_GET

    def _json(self, value):
        self._send(200, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def _send(self, status, body=b"", headers=None, whole=True):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body if whole else body[: len(body) // 2])

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.hub = Hub(url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.hub
        finally:
            server.shutdown()
