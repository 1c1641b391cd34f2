"""Starts the command line. Python's own status for an exception is 1, which means a failed gate.

This file imports nothing at the top, so that its guard also covers the start-up.
"""

import sys

_ERROR, _INTERRUPTED = 2, 130


def main() -> None:
    try:
        from momentbounds.cli import app

        app.main()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except SystemExit:
        raise
    except BaseException as error:  # A panic in a library written in Rust is no Exception.
        try:
            if sys.flags.dev_mode:
                sys.excepthook(type(error), error, error.__traceback__)
            print(
                f"error: unexpected {error!r:.200}; to see where, run again with PYTHONDEVMODE=1",
                file=sys.stderr,
            )
        finally:
            sys.exit(_ERROR)


if __name__ == "__main__":
    main()
