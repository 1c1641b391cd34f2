"""The entry point: lists the commands and turns errors into exit statuses."""

import gc
import io
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import momentbounds
from momentbounds.cli.bracket import bracket, verify
from momentbounds.cli.densities import check, distances, fit, sketch, worst_case
from momentbounds.cli.options import with_flags
from momentbounds.cli.risk import audit, certify
from momentbounds.cli.theory import chain, derive, errata, evaluate, figure, plan, show
from momentbounds.core.errors import InputError, MomentBoundsError
from momentbounds.core.result import printable

_BAD_INPUT = 2
_CLOSED_PIPE = 141  # what a shell reports for other programs

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class _Command(TyperCommand):
    """Refuses an option that takes one value and is given twice. Click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter[Any](given).items():
            if count > 1 and not option.multiple and (option.secondary_opts or not option.is_flag):
                names = "/".join([max(option.opts, key=len), *option.secondary_opts])
                raise InputError(f"{names} is given more than once, but takes one value; keep one")
        return super().parse_args(ctx, args)


_ON_DATA = audit, certify, fit, check, distances, bracket, verify, sketch
_ON_THEORY = evaluate, plan, chain, worst_case, derive, show, errata, figure
for command in *_ON_DATA, *_ON_THEORY:
    app.command(cls=_Command)(command)


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """If two distributions have nearly the same moments, how far apart can they be, and how bad
    can a model get on the second?

    "The thesis" is W. Zellinger, Moment-Based Domain Adaptation: Learning Bounds and Algorithms.
    Theorems are numbered as there, and S1 to S14 are this package's own.

    Exit status: 0 done, 1 a gate failed, 2 bad input.
    """
    if version or context.invoked_subcommand is None:
        print(f"momentbounds {momentbounds.__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status.

    Without `arguments` Click reads the process's own, and on Windows expands their wildcards.
    """
    try:
        return app(arguments, prog_name="momentbounds", standalone_mode=False) or 0
    except typer.TyperException as error:
        problem = error.format_message().rstrip(".")
        message = problem if problem.endswith("?") else f"{problem}; see --help"
    except SystemExit:
        # Typer answers a closed pipe with status 1, which here means that a gate failed.
        return _CLOSED_PIPE
    except (MomentBoundsError, OSError) as error:
        message = with_flags(str(error))
    except MemoryError:
        message = "there is not enough memory; use fewer rows or columns, or sketch the tables"
    print("error:", printable(message.replace("\n", " ")), file=sys.stderr)
    return _BAD_INPUT


def main() -> None:
    # Importing SymPy or SciPy makes many objects that stay, and scanning them often is slow.
    gc.set_threshold(500_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    status = run()
    gc.freeze()
    sys.exit(status)
