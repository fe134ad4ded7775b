import re
import secrets
from urllib.parse import urlsplit

from annotation.actions.accounts import confirm_email, email_proof, set_password
from tests.support import member

PASSWORD = "a harbour at dawn"


def fresh_name():
    return f"user-{secrets.token_hex(4)}"


def person_with_password():
    user = member()
    set_password(user, PASSWORD)
    confirm_email(user, email_proof(user, f"{user.username}@mail.example"))
    return user


def twice(password):
    return {"password": password, "again": password}


def link_in(text):
    return re.search(r"https?://\S+", text)[0]


def path_in(text):
    return urlsplit(link_in(text)).path


def who(client):
    """The id of the account that the client is signed in to, if its session still holds."""
    return int(client.session["_auth_user_id"]) if client.get("/account").status_code == 200 else None
