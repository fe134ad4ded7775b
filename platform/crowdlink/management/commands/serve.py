from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.conf import settings

from annotation.actions.accounts import OPERATOR, account, sign_in_path
from annotation.errors import InputError
from annotation.job_worker import THREADS
from annotation.management import base
from crowdlink import server
from crowdlink.monitoring import share_metrics


class Command(base.Command):
    help = "Serve the pages, the API and the sockets, and run background jobs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--processes", type=int, choices=range(1, 65), default=1, metavar="N", help="that serve the web"
        )
        parser.add_argument("--no-jobs", action="store_true", help="leave jobs to `work`, run elsewhere")

    def handle(self, host: str, port: int, processes: int, no_jobs: bool, **options: Any) -> None:
        try:
            listener = server.listen(host, port)
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on {host}, port {port}: {error}. Try another --port.") from None
        (settings.DATA / base.ADDRESS_FILE).write_text(server.local_url(listener))
        share_metrics(listener.getsockname()[1])
        links = self.links()
        self.stdout.write(f"Crowdlink is at {base.absolute_url('/')}, with its data in {settings.DATA}")
        for label, path in links.items():
            self.stdout.write(f"  {label}: {base.absolute_url(path)}")
        if not links and not account(OPERATOR).has_usable_password():
            self.stdout.write("  The `signin` command gives a link to sign in with.")
        self.stdout.flush()
        with suppress(KeyboardInterrupt):
            server.serve(listener, [] if no_jobs else list(THREADS), processes)

    def links(self) -> dict[str, str]:
        """None for what may be the log of a public server, or once the operator has a password."""
        operator = account(OPERATOR)
        if operator.has_usable_password() or (settings.PUBLIC_URL and not self.stdout.isatty()):
            return {}
        return {"Sign in (works once)": sign_in_path(operator)}
