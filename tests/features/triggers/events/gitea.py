"""A real Gitea on loopback, with TLS, since the proxy puts a token only into HTTPS."""

import base64
import json
import os
import shutil
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.features.triggers.events.senders import Server, free_port, http

PASSWORD = "a-password-for-the-tests"
_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {folder}
[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = https://127.0.0.1:{port}/
CERT_FILE = {folder}/cert.pem
KEY_FILE = {folder}/key.pem
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[api]
; So that even a short list has several pages.
MAX_RESPONSE_ITEMS = 3
[cron.update_checker]
ENABLED = false
[oauth2]
ENABLED = false
[actions]
ENABLED = false
"""


class Gitea(Server):
    def __init__(self, folder):
        program, port = shutil.which("gitea"), free_port()
        assert program, "Install it with: micromamba install -c conda-forge gitea"
        options = {"cwd": folder, "env": {"PATH": "/usr/bin:/bin", "HOME": str(folder)}}
        user = "nobody" if os.geteuid() == 0 else Path.home().owner()
        (folder / "app.ini").write_text(_SETTINGS.format(user=user, folder=folder, port=port))
        self.certificate = folder / "cert.pem"
        subject = ["-subj", "/CN=gitea", "-addext", "subjectAltName=IP:127.0.0.1"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
        subprocess.run(
            ["openssl", "req", "-x509", *key, *subject, "-out", "cert.pem"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        if os.geteuid() == 0:  # Gitea does not run as root, and nobody may not reach root's programs
            program = shutil.copy(program, folder)
            subprocess.run(["chown", "-R", user, folder], check=True)
            options |= {"user": user, "group": "nogroup", "extra_groups": []}
        command = [program, "--config", folder / "app.ini"]
        super().__init__([*command, "web"], port, folder / "gitea.log", **options)
        self.url = f"https://127.0.0.1:{port}"
        self.context = ssl.create_default_context(cafile=self.certificate)
        account = ["--username", "ada", "--password", PASSWORD, "--email", "ada@example.org", "--admin"]
        for arguments in (["migrate"], ["admin", "user", "create", *account]):
            done = subprocess.run([*command, *arguments], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr

    def api(self, method, path, by="ada", **body):
        login = base64.b64encode(f"{by}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        data = None if method == "GET" else json.dumps(body).encode()
        status, text = http(method, f"{self.url}/api/v1/{path}", data, headers, self.context)
        assert status < 300, f"{method} {path}: {status} {text}"
        return json.loads(text or "null")

    def add_user(self, name, *, writes=None):
        """Returns a token of the new account, which may write to the repository `writes`."""
        account = {"email": f"{name}@example.org", "password": PASSWORD, "must_change_password": False}
        self.api("POST", "admin/users", username=name, **account)
        if writes:
            self.api("PUT", f"repos/{writes}/collaborators/{name}", permission="write")
        scopes = ["write:repository", "write:issue", "read:user"]  # as docs/pull-requests.md says
        return self.api("POST", f"users/{name}/tokens", by=name, name="counsel", scopes=scopes)["sha1"]


@contextmanager
def running_gitea():
    with tempfile.TemporaryDirectory() as folder, Gitea(Path(folder)) as gitea:
        yield gitea
