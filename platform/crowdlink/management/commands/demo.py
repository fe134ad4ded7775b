from annotation.actions.projects import invitation
from crowdlink.demo import demo_project
from crowdlink.management.commands import serve


class Command(serve.Command):
    help = "Make the demo project if it is absent, then serve."

    def links(self) -> dict[str, str]:
        return {**super().links(), "Workers' link": invitation(demo_project()).get_absolute_url()}
