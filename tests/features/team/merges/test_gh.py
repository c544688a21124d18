"""The real gh, through the proxy, against a stand-in for GitHub's API."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from counsel.proxy.authority import server_context
from counsel.proxy.certificates import issue
from counsel.testing import say, use
from tests.features.team.merges.test_merges import does

pytestmark = pytest.mark.integration
HEAD = "ab12" * 10


class GitHub(BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path, query = self.path.partition("?")[0].removeprefix("/api/v3/"), body.get("query", "")
        if "mutation" in query or self.command == "PUT":
            self.server.changes.append(body)
        pull = {"number": 1, "title": "Fix", "html_url": "https://example.org/1", "state": "open"}
        found = {
            "user": {"login": "bots"},
            "repos/org/app": {"default_branch": "main"},
            "repos/org/app/pulls/1": pull | {"head": {"sha": HEAD}, "base": {"ref": "main"}},
            "/api/graphql": {"data": self.graphql(query)},
        }.get(path, [])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(found).encode())

    def graphql(self, query):
        if "node(id" in query:
            return {"node": {"number": 1, "repository": {"nameWithOwner": "org/app"}}}
        if "pullRequest(number" in query:
            pull = {"id": "PR_1", "number": 1, "state": "OPEN", "mergeStateStatus": "CLEAN"}
            return {"repository": {"pullRequest": pull}}
        return {}

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


def test_a_comment_by_gh_is_signed_and_its_merge_waits_for_a_tap(team, discord):
    made = issue(["127.0.0.1"])
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.socket, server.changes = server_context(made["server"]).wrap_socket(server.socket, True), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        alpha = team.add(
            "alpha",
            env={"SSL_CERT_FILE": str(team.write("hooks/ca.pem", made["authority"])), "GH_HOST": host},
            follow={"app": {"url": f"https://{host}/org/app", "kind": "github", "secret": "gh"}},
            network={"credentials": [{"host": host, "secret": "gh", "env": "GH_ENTERPRISE_TOKEN"}]},
        )
        alpha.set_secret("gh", "a-token-for-the-stand-in")
        alpha.start().model.default = say("Seen.")
        gh = shutil.copy(shutil.which("gh"), alpha.dirs.home)
        commands = (
            "comment 1 --body Ship",
            "review 1 --comment --body Fine",
            "merge 1 --merge",
            "merge 1 --squash --subject Done",
        )
        said = does(alpha, use("Bash", command="; ".join(f"{gh} pr {each} -R org/app" for each in commands)))
        assert "Counsel holds this" in said
        assert [change["variables"]["input"]["body"] for change in server.changes] == [
            f"{text}\n\n<sub>alpha, a Counsel agent</sub>" for text in ("Ship", "Fine")
        ]
        discord.click(discord.wait_for(f"{HEAD}`, by `squash`"), "Merge")
        alpha.model.wait_for("approved and done")
        assert server.changes[2:] == [{"sha": HEAD, "merge_method": "squash", "commit_title": "Done"}]
        server.shutdown()
