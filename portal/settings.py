"""Django and Celery settings. docs/deployment.md lists the environment variables."""

import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from csp.constants import NONE, SELF
from django.http.request import split_domain_port

from portal import environment, monitoring_settings, sign_on_settings
from portal.connect.settings import service_domain
from portal.defaults import EXECUTORS

_DATABASE_URL, _REDIS_URL = environment.server_urls()
_PACKAGE = Path(__file__).resolve().parent
# A wheel has the templates and static files inside the package, and a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

IS_EMBEDDED = not _REDIS_URL
DATA_DIR = environment.data_dir()
TRUST_USERS = environment.flag("ROOST_TRUST_USERS")
ADMIN_PASSWORD = environment.secret("ROOST_ADMIN_PASSWORD")
KUBERNETES = environment.kubernetes()
# If empty, the one that the database names.
EXECUTOR = environment.choice("ROOST_EXECUTOR", EXECUTORS, "kubernetes" if KUBERNETES.kubeconfig else "")
SNAPSHOT_MIB = environment.number("ROOST_SNAPSHOT_MIB", 128, 1, 4096)
SNAPSHOT_DAYS = environment.number("ROOST_SNAPSHOT_DAYS", 30, 1, 36_500)
TASK_LOG_MIB = environment.number("ROOST_TASK_LOG_MIB", 128, 1, 100_000)
TASK_LOG_DAYS = environment.number("ROOST_TASK_LOG_DAYS", 90, 0, 36_500)

DEBUG = False
SECRET_KEY = environment.secret_key(DATA_DIR)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *environment.hosts("ROOST_HOSTS")]
PROXIES = ["127.0.0.1", "::1", *environment.networks("ROOST_PROXIES")]  # whose X-Forwarded-* is believed
PUBLIC_URL = environment.public_url()
if PUBLIC_URL:
    ALLOWED_HOSTS.append(split_domain_port(urlsplit(PUBLIC_URL).netloc)[0])
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 30 * 24 * 3600

OIDC = sign_on_settings.oidc()
SERVICE_DOMAIN = service_domain()

SMTP = monitoring_settings.smtp(PUBLIC_URL)
MAIL_FROM = monitoring_settings.mail_from(PUBLIC_URL)
PROMETHEUS_URL = monitoring_settings.prometheus_url()
METRICS_TOKEN = monitoring_settings.token("ROOST_METRICS_TOKEN")
ALERTMANAGER_TOKEN = monitoring_settings.token("ROOST_ALERTMANAGER_TOKEN")
READING_SECONDS = environment.number("ROOST_READING_SECONDS", 15, 1, 120)

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular_sidecar",
    "rest_framework",
    "scheduler",
    "portal.pages",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
# portal/content_policy.py widens this for a few pages.
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF],
        "connect-src": [SELF],  # which covers websockets to the same host and port
        "form-action": [SELF],
        "object-src": [NONE],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}
ROOT_URLCONF = "portal.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ROOT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.pages.context.shell",
            ]
        },
    }
]
FORM_RENDERER = "portal.pasted_values.Renderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ROOT / "static"]
WHITENOISE_USE_FINDERS = True  # so there is no collectstatic step
WHITENOISE_AUTOREFRESH = True  # or a file that an upgrade changes is sent with its old length
TIME_ZONE = "UTC"
USE_I18N = False

AUTH_USER_MODEL = "scheduler.User"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
# Cookies ignore ports, so a demo and a real Roost on one machine would sign each other out.
SESSION_COOKIE_NAME = f"roost_{hashlib.sha256(f'cookie {SECRET_KEY}'.encode()).hexdigest()[:8]}"
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024  # a job file at its limit, form-encoded
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

# Each API view states its own authentication, parsers and errors.
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
}

DATABASES: dict[str, Any]
CACHES: dict[str, Any]
CHANNEL_LAYERS: dict[str, Any]
if IS_EMBEDDED:
    DATABASES = {
        "default": {
            "ENGINE": "portal.sqlite",
            "NAME": DATA_DIR / "roost.sqlite3",
            "OPTIONS": {
                # A deferred transaction that later writes fails at once instead of waiting its turn.
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
                "init_command": "PRAGMA journal_mode=WAL;PRAGMA synchronous=NORMAL",
            },
        }
    }
    CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    CHANNEL_LAYERS = {"default": {"BACKEND": "portal.live.layer.ThreadSafeLayer"}}
    CELERY_BROKER_URL = "memory://localhost/"
    CELERY_BROKER_TRANSPORT = "portal.memory_broker:Transport"
    CELERY_WORKER_ENABLE_REMOTE_CONTROL = False  # its queue would be a second one to wait on
else:
    DATABASES = {"default": dj_database_url.parse(_DATABASE_URL, engine="portal.postgres")}
    DATABASES["default"]["OPTIONS"] = {
        "pool": {
            "min_size": 1,
            "max_size": 16,
            "timeout": 20,
            # Start over, or the pauses between attempts would grow as long as the outage.
            "reconnect_timeout": 3,
            "reconnect_failed": lambda pool: pool.check(),
        },
        # After a failover: take only the primary, and notice within half a minute that the old one is gone.
        "target_session_attrs": "read-write",
        "connect_timeout": 5,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 25_000,
        "options": (
            # For short queries on fast disks. With the defaults, a page of a list may read the whole table.
            "-c jit=off -c random_page_cost=1.1 "
            # A part that freezes, or whose machine vanishes, would otherwise keep its locks from all others.
            "-c idle_in_transaction_session_timeout=60s"
        ),
        **DATABASES["default"].get("OPTIONS", {}),
    }
    CACHES = {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": _REDIS_URL}}
    CHANNEL_LAYERS = {
        "default": {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {"hosts": [_REDIS_URL]},
        }
    }
    CELERY_BROKER_URL = _REDIS_URL

CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_DEFAULT_QUEUE = "chores"
CELERY_TASK_ROUTES = {"scheduler.run_cycle": {"queue": "cycle"}}
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BEAT_SCHEDULE = {
    # Covers for lost wake-ups, and ends backoffs and time limits.
    "tick": {"task": "scheduler.run_cycle", "schedule": 1.0, "options": {"expires": 2}},
    # Slow rounds must not pile up, or the chores behind them would all expire and no mail would go out.
    "watch": {
        "task": "scheduler.watch",
        "schedule": float(READING_SECONDS),
        "options": {"expires": max(READING_SECONDS, 5)},
    },
    "send": {"task": "scheduler.send", "schedule": 5.0, "options": {"expires": 120}},
    "tidy": {"task": "scheduler.tidy", "schedule": 3600.0, "options": {"expires": 3600}},
    "moves": {"task": "scheduler.revert_moves", "schedule": 5.0, "options": {"expires": 60}},
    "accounts": {"task": "scheduler.review_accounts", "schedule": 60.0, "options": {"expires": 60}},
}

_LOG_FORMAT = environment.choice("ROOST_LOG_FORMAT", ["text", "json"], "text")
_LOG_LEVEL = environment.choice("ROOST_LOG_LEVEL", ["warning", "info"], "warning").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": "%(levelname)s %(name)s %(process)s %(message)s",
            "rename_fields": {"levelname": "level", "name": "logger", "exc_info": "exception"},
            "timestamp": "time",
        },
    },
    "filters": {"no_request": {"()": "portal.request_log.without_request"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": _LOG_FORMAT, "filters": ["no_request"]}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "portal": {"level": _LOG_LEVEL},
        "scheduler": {"level": _LOG_LEVEL},
    },
}

environment.refuse_misspellings()
