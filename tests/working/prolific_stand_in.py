"""A stand-in for Prolific on loopback: its signing keys, and its look-up of submissions."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

API_TOKEN = "stand-in-token"
STUDY = "5" * 24
AUDIENCE = "https://study.example"


def new_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return jwt.PyJWK(RSAAlgorithm.to_jwk(key, as_dict=True))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.reply(self.path, self.headers["Authorization"])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Prolific(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key, self.submissions, self.down = new_key(), {}, False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reply(self, path, authorization):
        if self.down:
            return 503, {}
        if path == "/.well-known/study/jwks.json":
            public = RSAAlgorithm.to_jwk(self.key.key.public_key(), as_dict=True)
            return 200, {"keys": [{**public, "kid": "one", "alg": "RS256", "use": "sig"}]}
        if authorization != f"Token {API_TOKEN}":
            return 401, {}
        submission = self.submissions.get(path.removeprefix("/api/v1/submissions/").removesuffix("/"))
        return (200, submission) if submission else (404, {})

    def place(self, person=None, status="ACTIVE"):
        """The parameters of the link of someone who has taken a place."""
        person, submission = person or secrets.token_hex(12), secrets.token_hex(12)
        self.submissions[submission] = {"participant": person, "study_id": STUDY, "status": status}
        return {"PROLIFIC_PID": person, "STUDY_ID": STUDY, "SESSION_ID": submission}

    def signed(self, ids, key=None, **changes):
        claims = {
            "iss": "https://www.prolific.com",
            "aud": AUDIENCE,
            "sub": ids["SESSION_ID"],
            "exp": int(time.time()) + 120,
            "prolific": {**ids, "workspace_id": "7" * 24},
        }
        return {
            **ids,
            "prolific_token": jwt.encode(claims | changes, key or self.key, "RS256", {"kid": "one"}),
        }
