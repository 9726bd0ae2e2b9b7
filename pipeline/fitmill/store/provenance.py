"""Facts about this process and its machine, as runs record them."""

import getpass
import os
import platform
import secrets
from functools import cache

import numpy as np
import scipy

import fitmill


@cache
def versions() -> dict[str, str]:
    """What the bits of a result depend on, besides the job and its data."""
    vector_units = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return {
        "fitmill": fitmill.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "cpu": " ".join([platform.machine(), *vector_units]),
    }


def user_name() -> str:
    try:
        user = getpass.getuser()
    except KeyError, OSError:  # Containers often run under an id that has no name.
        user = str(os.getuid())
    return f"{user}@{platform.node()}"


def new_process_name() -> str:
    return f"{platform.node()}:{os.getpid()}:{secrets.token_hex(2)}"
