"""What the command saves on starting, which is nearly all of a small job's time.

These change the whole process, so the Python API does none of them.
"""

import gc
import importlib.util
import os
import sys
import threading

_ALLOCATIONS_BEFORE_COLLECTING = 400_000  # More than the libraries make as they load.
_PROMPT_SWITCH = 1e-4  # Seconds. The thread needs the interpreter briefly, hundreds of times.


def start_quickly() -> None:
    # Loading libraries makes many lasting objects, and collecting among them finds no garbage.
    usual = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BEFORE_COLLECTING)

    def collect_as_usual(*_: object) -> None:
        gc.callbacks.remove(collect_as_usual)
        gc.freeze()
        gc.set_threshold(*usual)

    gc.callbacks.append(collect_as_usual)
    # Pydantic would read the metadata of every installed package, to look for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # NumPy and SciPy would each start a pool of threads, though searches hold BLAS to one.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def load_chardet_meanwhile() -> None:
    """It inflates 23 MB of models on its first call, which another core can do during imports."""
    import chardet

    def load() -> None:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_PROMPT_SWITCH)
        chardet.detect(b"text")
        sys.setswitchinterval(usual)

    threading.Thread(target=load, daemon=True).start()


def defer_numpy_tools() -> None:
    """SciPy touches every attribute of NumPy, which would load tools that we never use."""
    import numpy

    for name in ("f2py", "testing", "polynomial", "ctypeslib", "char", "strings", "rec"):
        spec = importlib.util.find_spec(f"numpy.{name}")
        if spec and spec.loader and spec.name not in sys.modules:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            module = importlib.util.module_from_spec(spec)
            sys.modules[spec.name] = module
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
