"""A stand-in OpenID Connect provider on loopback. Whoever asks types in the subject that they want to be."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT_ID, SECRET = "crowdlink", secrets.token_hex(32)
FORM = """<!doctype html><form method="post">
<input name="sub" aria-label="Subject"><input name="email" aria-label="Mail">
<button>Allow</button><button name="deny" value="1">Deny</button></form>"""


class Provider(BaseHTTPRequestHandler):
    grants = {}
    down = False

    @property
    def issuer(self):
        return f"http://127.0.0.1:{self.server.server_port}"

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        kind = "text/html" if isinstance(body, str) else "application/json"
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def do_GET(self):
        if self.down:
            self.reply("", 503)
        elif self.path == "/.well-known/openid-configuration":
            places = {
                f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token", "userinfo")
            }
            self.reply({"issuer": self.issuer, "jwks_uri": f"{self.issuer}/keys", **places})
        elif self.path == "/userinfo":
            grant = self.grants[self.headers["Authorization"].removeprefix("Bearer ")]
            names = {"preferred_username": grant["sub"], "name": f"Dr {grant['sub']}"}
            self.reply({"sub": grant["sub"], "email": grant.get("email"), "email_verified": True, **names})
        else:
            self.reply(FORM)

    def do_POST(self):
        sent = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            self.give_token(sent)
            return
        asked, code = dict(parse_qsl(urlsplit(self.path).query)), secrets.token_hex()
        self.grants[code] = asked | sent
        result = {"error": "access_denied"} if "deny" in sent else {"code": code}
        self.reply(
            "", 302, Location=f"{asked['redirect_uri']}?{urlencode({**result, 'state': asked['state']})}"
        )

    def give_token(self, sent):
        grant = self.grants[sent["code"]]
        challenge = base64.urlsafe_b64encode(hashlib.sha256(sent["code_verifier"].encode()).digest())
        if (sent["client_secret"], challenge.decode().rstrip("=")) != (SECRET, grant["code_challenge"]):
            self.reply({"error": "invalid_grant"}, 400)
            return
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "sub": grant["sub"], "exp": int(time.time()) + 600}
        self.reply(
            {"access_token": sent["code"], "id_token": jwt.encode(claims, jwt.Key.load(SECRET, "HS256"))}
        )

    def log_message(self, *words):
        pass


@contextmanager
def identity_provider():
    """Gives the environment that points a server at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "OIDC_ISSUER": f"http://127.0.0.1:{server.server_port}",
            "OIDC_CLIENT_ID": CLIENT_ID,
            "OIDC_CLIENT_SECRET": SECRET,
            "OIDC_NAME": "Campus ID",
        }
        server.shutdown()
