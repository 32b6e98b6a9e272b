"""The `runner` command: parsing and presentation only."""

import importlib
import os
import sys

import click

import runner

# Loaded on demand, so that a quick command starts quickly.
_COMMANDS_BY_MODULE = {
    "workers": "workers scheduler run",
    "push": "push",
    "mapping": "map",
    "status": "status health",
    "reading": "list show wait logs results errors",
    "admin": "cancel retry signal pause resume prune backup",
    "schedules": "schedule unschedule schedules",
    "debug": "call check crashtest",
    "dashboard": "dashboard",
}
_MODULE_OF_COMMAND = {name: module for module, names in _COMMANDS_BY_MODULE.items() for name in names.split()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF_COMMAND)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULE_OF_COMMAND:
            return None
        found = vars(importlib.import_module(f"runner_cli.{_MODULE_OF_COMMAND[name]}")).values()
        return next(each for each in found if isinstance(each, click.Command) and each.name == name)

    def invoke(self, ctx: click.Context) -> object:
        status = 0
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader closed the pipe, as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return status


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(runner.__version__, prog_name="runner", message="%(prog)s %(version)s")
def cli() -> None:
    """A durable job runner for CPU-heavy batch work.

    \b
    Example:
      find data -name '*.csv' | runner map ingest --batch jan
      runner workers --entry handlers/ingest.py --size 4 --until-done
      runner results --batch jan
    """


def main() -> None:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed: reopen it, or the store's file would get its number
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
            os.set_inheritable(getattr(sys, name).fileno(), True)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(cli(prog_name="runner", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        sys.exit(1)
    except click.ClickException as error:
        message, status = error.format_message(), error.exit_code
    except (runner.RunnerError, ValueError, TimeoutError, OSError) as error:
        message = " ".join([str(error), *getattr(error, "__notes__", ())])
        failed = isinstance(error, runner.PoolError | runner.StoreUnavailable | runner.JobFailed | OSError)
        status = 1 if failed else 2
    print(f"runner: {runner.printable(message, lines=True)}", file=sys.stderr)
    sys.exit(status)
