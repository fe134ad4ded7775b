"""A member who uses the API, in this process."""

from annotation.actions.tokens import create_token
from annotation.jobs import run_job
from tests.support import member, web_client


class Caller:
    """Paths are below the project's, unless they start with / or http."""

    def __init__(self, project, role="owner", scope="write", user=None):
        self.user = user or member(project, role)
        self.secret = create_token(self.user, scope)
        self.base = project and f"/api/v1/projects/{project.slug}"
        self.client = web_client()
        self.client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {self.secret}"

    def address(self, path):
        if path.startswith("http"):
            return path
        return f"/api/v1{path}" if path.startswith("/") else f"{self.base}/{path}".rstrip("/")

    def send(self, method, path, **fields):
        if method == "get":
            return self.client.get(self.address(path), fields or None)
        return getattr(self.client, method)(self.address(path), fields, "application/json")

    def call(self, method, path, **fields):
        response = self.send(method, path, **fields)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.call("get", path, **query)

    def post(self, path, **body):
        return self.call("post", path, **body)

    def refusal(self, method, path, status=400, **fields):
        return refusal(self.send(method, path, **fields), status)

    def every(self, path, **query):
        page = self.get(path, **query)
        rows = page["results"]
        while page["next"]:
            page = self.get(page["next"])
            rows += page["results"]
        return rows

    def finish(self, job):
        """Does the job worker's part."""
        run_job(job["id"])
        return self.get(f"jobs/{job['id']}")


def refusal(response, status):
    """Its message, once its shape is known to be that of every error."""
    assert response.status_code == status, response.content
    assert response["Content-Type"] == "application/json"
    ((key, error),) = response.json().items()
    assert (key, sorted(error)) == ("error", ["code", "message"])
    return error["message"]
