"""The `fitmill` command: its subcommands, and the meaning of its exit status."""

import gc
import io
import logging
import os
import sys

from cyclopts import App, CycloptsError, Parameter
lazy from pydantic import ValidationError

import fitmill
from fitmill.cli.startup import start_quickly
from fitmill.errors import FitmillError, InputError, out_of_memory
from fitmill.kinds.registry import KINDS
lazy from fitmill.report.text import inert

app = App(
    name="fitmill",
    help="Turn tables into equations.",
    version=fitmill.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS = {
    **{name: (f"searches:{name}", kind.purpose) for name, kind in KINDS.items()},
    "predict": ("predict:predict", "Apply a run's model to new rows."),
    "runs": ("runs:app", "Look at stored runs, and act on them."),
    "report": ("reports:report", "Write a run as one HTML file that works offline."),
    "dashboard": ("reports:dashboard", "Browse the stored runs, read-only."),
    "worker": ("cluster:worker", "Serve the queue until stopped."),
    "status": ("cluster:status", "Show the database, the broker, the workers and the queue."),
    "migrate": ("cluster:migrate", "Upgrade the database's schema."),
}
for position, (name, (target, summary)) in enumerate(_COMMANDS.items()):
    app.command(f"fitmill.cli.{target}", name=name, help=summary, sort_key=position)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    start_quickly()
    status = run(sys.argv[1:])
    gc.freeze()  # Skips the last collection, which is as fruitless as the first.
    sys.exit(status)


def run(arguments: list[str]) -> int:
    logging.basicConfig(format="Warning: %(message)s")
    try:
        return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    except (CycloptsError, InputError) as error:
        return _complain(_first_cause(error), 2)
    except (FitmillError, TimeoutError) as error:
        return _complain(error, 1)
    except MemoryError as error:
        return _complain(out_of_memory(error), 1)
    except KeyboardInterrupt:
        return _complain("Interrupted.", 1)
    except BrokenPipeError:  # As when piped into `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _first_cause(error: Exception) -> Exception:
    """Find our own message within cyclopts' and pydantic's wrappings of a refused option."""
    if isinstance(error.__cause__, ValidationError):
        return InputError(error.__cause__.errors()[0].get("ctx", {}).get("error", error))
    return error


def _complain(problem: object, status: int) -> int:
    print(f"Error: {inert(str(problem))}", file=sys.stderr)
    return status
