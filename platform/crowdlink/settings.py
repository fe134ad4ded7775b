"""Django's settings. An operator changes them through the environment: see docs/installation.md."""

import os
import secrets
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock
from platformdirs import user_cache_path

env = environ.Env()
# Or Hugging Face's libraries would report on their use, and ask its servers to convert models.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", DISABLE_SAFETENSORS_CONVERSION="1")

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package, a checkout at its root.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parents[1]
DATA = Path(env("CROWDLINK_DATA", default="") or "data").expanduser().resolve()
CACHE = Path(env("CROWDLINK_CACHE", default="") or user_cache_path("crowdlink")).expanduser()
PUBLIC_URL = env("CROWDLINK_URL", default="").rstrip("/")
REDIS_URL = env("REDIS_URL", default="")
STORAGE_URL = env("STORAGE_URL", default="").rstrip("/")

if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://", "unix://")):
    raise SystemExit("REDIS_URL must look like redis://HOST:6379/0.")
if STORAGE_URL:
    if not STORAGE_URL.startswith("s3://"):
        raise SystemExit("STORAGE_URL must look like s3://BUCKET or s3://BUCKET/PREFIX.")
    if not (find_spec("storages") and find_spec("boto3")):
        raise SystemExit("STORAGE_URL needs the extra `s3`: pip install 'django-storages[s3]'")
    if not env("CROWDLINK_SECRET_KEY", default=""):
        raise SystemExit("STORAGE_URL needs CROWDLINK_SECRET_KEY beside it, the same on every host.")


def stored_secret_key() -> str:
    path = DATA / "secret-key"
    with FileLock(DATA / "secret-key.lock"):
        if not path.exists():
            path.touch(0o600)
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


DATA.mkdir(mode=0o700, parents=True, exist_ok=True)
SECRET_KEY = env("CROWDLINK_SECRET_KEY", default="") or stored_secret_key()
DEBUG = False

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):  # a proxy in front ends TLS
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 180 * 24 * 60 * 60
    # HSTS for subdomains and browsers' preload lists would bind hosts that are not ours to speak for.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "crowdlink",
    "learning",
    "annotation",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "crowdlink.middleware.content_security_policy",
    "crowdlink.monitoring.watch",
    "crowdlink.middleware.Outages",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "annotation.request_size.refuse_large_requests",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "annotation.audit.requests.LogActs",
]
ROOT_URLCONF = "crowdlink.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # no collectstatic step


def storage(folder: str) -> dict[str, Any]:
    if not STORAGE_URL:
        return {"BACKEND": "annotation.storage.DiskStorage", "OPTIONS": {"location": DATA / folder}}
    from botocore.config import Config

    bucket = urlsplit(STORAGE_URL)
    options: dict[str, Any] = {"bucket_name": bucket.netloc, "location": f"{bucket.path}/{folder}".strip("/")}
    options["max_memory_size"] = 2**23  # or a file that is read would be held in memory whole
    options["client_config"] = Config(connect_timeout=3, read_timeout=30, retries={"max_attempts": 2})
    return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}


STORAGES = {
    "default": storage("files"),
    "projects": storage("projects"),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

if env("DATABASE_URL", default=""):
    database = env.db("DATABASE_URL")
else:
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA / "crowdlink.sqlite3"}
if database["ENGINE"].endswith("sqlite3"):
    database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        # FULL: an answer is on the disk before it is acknowledged.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-16000;"
        "PRAGMA journal_size_limit=67108864; PRAGMA secure_delete=ON",
    }
else:  # a server that has gone silent is given up in seconds
    patience = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10}
    database["OPTIONS"] = patience | database.get("OPTIONS", {})
DATABASES = {"default": {**database, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("es", "Español"), ("de", "Deutsch"), ("ar", "العربية")]  # of workers' pages

LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "projects"
LOGOUT_REDIRECT_URL = "sign-in"
PASSWORD_RESET_TIMEOUT = 24 * 60 * 60  # the life of a link that signs in, resets or confirms an address
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator", "OPTIONS": options}
    for name, options in {
        "MinimumLength": {"min_length": 10},
        "CommonPassword": {},
        "NumericPassword": {},
    }.items()
]

SENDS_MAIL = bool(env("EMAIL_URL", default=""))
if SENDS_MAIL:
    try:
        vars().update(env.email("EMAIL_URL"))
    except (ImproperlyConfigured, ValueError):
        raise SystemExit("EMAIL_URL must look like smtp+tls://USER:PASSWORD@HOST:587.") from None
    EMAIL_TIMEOUT = 15
    DEFAULT_FROM_EMAIL = (
        env("EMAIL_FROM", default="")
        or f"Crowdlink <crowdlink@{urlsplit(PUBLIC_URL).hostname or 'localhost'}>"
    )

OIDC_ISSUER = env("OIDC_ISSUER", default="").rstrip("/")
OIDC_NAME = OIDC_ISSUER and (env("OIDC_NAME", default="") or "single sign-on")
if OIDC_ISSUER:  # otherwise allauth is not even imported
    if not (env("OIDC_CLIENT_ID", default="") and env("OIDC_CLIENT_SECRET", default="")):
        raise SystemExit("OIDC_ISSUER needs OIDC_CLIENT_ID and OIDC_CLIENT_SECRET beside it.")
    INSTALLED_APPS += [
        "allauth",
        "allauth.account",
        "allauth.socialaccount",
        "allauth.socialaccount.providers.openid_connect",
    ]
    MIDDLEWARE.append("allauth.account.middleware.AccountMiddleware")
    ACCOUNT_DEFAULT_HTTP_PROTOCOL = urlsplit(PUBLIC_URL).scheme or "http"
    SOCIALACCOUNT_ADAPTER = "crowdlink.oidc.Adapter"
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "APP": {
                # Identities are stored under it, so another issuer's subjects can never match them.
                "provider_id": OIDC_ISSUER,
                "client_id": env("OIDC_CLIENT_ID"),
                "secret": env("OIDC_CLIENT_SECRET"),
                "settings": {"server_url": OIDC_ISSUER},
            },
            "SCOPE": ["openid", "profile"],
            "OAUTH_PKCE_ENABLED": True,
        }
    }

# The only hosts that a project's knowledge base may be asked at, and whom their keepers can write to.
KB_HOSTS = [host.strip().lower() for host in env.list("CROWDLINK_KB_HOSTS", default=[])]
CONTACT = env("CROWDLINK_CONTACT", default="")

REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["annotation.api.parsing.SmallJsonParser"],
    "DEFAULT_SCHEMA_CLASS": "annotation.api.schema.CallSchema",
    "EXCEPTION_HANDLER": "annotation.api.errors.error_response",
    "NUM_PROXIES": 0,  # uvicorn has already put a trusted proxy's client into REMOTE_ADDR
    "UNAUTHENTICATED_USER": None,
}

CHANNEL_LAYERS: dict[str, Any] = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
if REDIS_URL:
    # The default timeout is shorter than the layer's own wait, and would drop idle sockets.
    redis = {"address": REDIS_URL, "socket_timeout": 30, "socket_connect_timeout": 2}
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "channels_redis.core.RedisChannelLayer",
        "CONFIG": {"hosts": [redis], "prefix": "crowdlink"},
    }
# Each web process counts workers' calls for itself, so that the limits hold while Redis is away.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "OPTIONS": {"MAX_ENTRIES": 50_000},
    }
}

# Here `learning` is plugged into `annotation`, which never imports it.
JOB_HANDLERS = {
    "load": "learning.jobs.load",
    "settle": "learning.jobs.settle",
    "train": "learning.jobs.train",
    "simulate": "learning.jobs.simulate",
    "export": "annotation.actions.exporting.run_export",
    "release": "annotation.actions.releasing.run_release",
    "import": "learning.exports.archive.run_import",
    "delete": "annotation.actions.projects.run_deletion",
}
EXPORT_FORMATS = ["annotation.exports.FORMATS", "learning.exports.FORMATS"]
CHORES = ["annotation.chores.tend_projects", "learning.chores.start_due_runs"]

METRICS_TOKEN = env("CROWDLINK_METRICS_TOKEN", default="")
LOG_FORMAT = env("CROWDLINK_LOG_FORMAT", default="") or ("text" if sys.stderr.isatty() else "json")
if LOG_FORMAT not in ("text", "json"):
    raise SystemExit("CROWDLINK_LOG_FORMAT must be text or json.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"()": "crowdlink.logs.Text"}, "json": {"()": "crowdlink.logs.Json"}},
    "handlers": {
        "console": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT, "filters": ["outages"]}
    },
    "filters": {"outages": {"()": "annotation.outages.Brief"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "annotation.jobs": {"level": "INFO"}},
}
