"""A Django project on the database that POSTERN_DB names."""

import os
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.management import execute_from_command_line


def database(dsn):
    url = urlsplit(dsn)
    engine = {"postgres": "postgresql", "postgresql": "postgresql", "mysql": "mysql"}.get(url.scheme)
    if engine is None:
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": dsn}
    return {
        "ENGINE": "django.db.backends." + engine,
        "NAME": url.path[1:],
        "HOST": url.hostname,
        "PORT": url.port or "",
        "USER": unquote(url.username or ""),
        "PASSWORD": unquote(url.password or ""),
    }


settings.configure(
    DATABASES={"default": database(os.environ["POSTERN_DB"])},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "django.contrib.sessions", "shop"],
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    SECRET_KEY="sample",
    TIME_ZONE="America/Lima",
    USE_TZ=True,
)
execute_from_command_line()
