"""Local servers that reply as Wikibase's API and a Reconciliation service do."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


def item(id, name, description="", aliases=(), language="en", **claims):
    def statement(target):
        value = {"type": "wikibase-entityid", "value": {"entity-type": "item", "id": target}}
        return {"mainsnak": {"snaktype": "value", "datavalue": value}, "rank": "normal"}

    return {
        "type": "item",
        "id": id,
        "labels": {language: {"language": language, "value": name}},
        "descriptions": {"en": {"language": "en", "value": description}} if description else [],
        "aliases": {language: [{"language": language, "value": text} for text in aliases]} if aliases else [],
        "claims": {relation: [statement(target)] for relation, target in claims.items()} or [],
    }


class StandIn:
    """`faults` are replies that come first, one a request: None, or a function of the handler."""

    path = ""

    def __init__(self):
        self.requests, self.faults, self.lock, self.overlapped = [], [], threading.Lock(), False
        self.items = {
            one["id"]: one
            for one in [
                item("Q1", "Port Vela", "A harbour town", ["Vela"], "mul", P31="Q7"),
                item("Q2", "Vela", "A constellation"),
                item("Q3", "Orbo", "A river"),
                item("Q4", "Orbo Bridge", "A bridge"),
                item("Q7", "town"),
            ]
        }
        self.redirects = {}

    @contextmanager
    def running(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                url = urlsplit(self.path)
                fields = dict(parse_qsl(url.query) + parse_qsl(body))
                request = SimpleNamespace(path=url.path, fields=fields, headers=self.headers, at=time.time())
                stand_in.requests.append(request)
                if stand_in.faults and (fault := stand_in.faults.pop(0)):
                    with suppress(ConnectionError):
                        return fault(self)
                    return None
                stand_in.overlapped |= stand_in.lock.locked()
                with stand_in.lock:
                    time.sleep(0.005)
                return self.send(*stand_in.reply(request))

            do_POST = do_GET

            def send(self, status, body, headers=()):
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **dict(headers)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *arguments):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.host = f"127.0.0.1:{server.server_port}"
            self.address = f"http://{self.host}{self.path}"
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            yield self
            server.shutdown()

    def matches(self, text):
        for id, one in self.items.items():
            (label,) = (term["value"] for term in one["labels"].values())
            aliases = [term["value"] for terms in dict(one["aliases"]).values() for term in terms]
            description = dict(one["descriptions"]).get("en", {}).get("value", "")
            if names := [name for name in [label, *aliases] if name.lower().startswith(text.lower())]:
                yield id, label, description, names[0]


def reply(status, body=b"", **headers):
    return lambda handler: handler.send(status, body, {k.replace("_", "-"): v for k, v in headers.items()})


class Wikibase(StandIn):
    path = "/w/api.php"

    def reply(self, request):
        fields = request.fields
        if fields["action"] == "wbsearchentities":
            hits = [
                {"id": id, "label": label, "description": about, "match": {"type": "alias", "text": text}}
                for id, label, about, text in self.matches(fields["search"])
            ]
            return 200, {"search": hits, "success": 1}
        ids = fields["ids"].split("|")
        if len(ids) > 50 or not all(re.fullmatch(r"Q\d+", id) for id in ids):
            return 200, {"error": {"code": "no-such-entity"}}
        return 200, {"entities": {id: self.entity(id) for id in ids}, "success": 1}

    def entity(self, id):
        if new := self.redirects.get(id):
            return {**self.items[new], "redirects": {"from": id, "to": new}}
        return self.items.get(id, {"id": id, "missing": ""})


class Reconciliation(StandIn):
    path = "/reconcile"
    largest_batch = 50

    def __init__(self):
        super().__init__()
        self.manifest = {"versions": ["0.2"], "name": "Towns", "identifierSpace": "https://kb.example/"}
        self.manifest |= {"schemaSpace": "https://schema.org/", "view": {"url": "https://kb.example/{{id}}"}}

    def reply(self, request):
        if "prefix" in request.fields:
            return 200, self.results(request.fields["prefix"])
        if "queries" not in request.fields:
            return 200, self.manifest
        queries = json.loads(request.fields["queries"])
        if len(queries) > self.largest_batch:
            return 413, b""
        return 200, {key: self.results(query["query"]) for key, query in queries.items()}

    def results(self, text):
        found = list(self.matches(text)) or [match for match in self.matches("") if match[0] == text]
        rest = {"type": [{"id": "t", "name": "Place"}], "score": 4000, "match": False}
        return {
            "result": [{"id": id, "name": name, "description": about, **rest} for id, name, about, _ in found]
        }
