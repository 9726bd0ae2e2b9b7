"""Settings, from the environment."""

import os

import platformdirs

from fitmill.errors import InputError


def database_url() -> str:
    default = platformdirs.user_data_path("fitmill", appauthor=False) / "runs.db"
    return os.environ.get("FITMILL_DATABASE_URL") or f"sqlite:///{default}"


def broker_url() -> str:
    return os.environ.get("FITMILL_BROKER_URL") or "redis://localhost:6379/0"


def lease_seconds() -> float:
    """How long a silent process is trusted before its work goes to another."""
    text = os.environ.get("FITMILL_LEASE_SECONDS") or "15"
    if not text.replace(".", "", 1).isdecimal() or float(text) < 1:
        raise InputError(f"FITMILL_LEASE_SECONDS must be a number of at least 1, not {text!r}.")
    return float(text)
