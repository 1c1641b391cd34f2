"""The errors that the package raises.

A message is one line. It writes an option as `name=`, which the command line shows as --name.
"""


class MomentBoundsError(ValueError):
    """Base of every error that the package raises on purpose."""


class InputError(MomentBoundsError):
    """An argument or a file cannot be used as given."""


class OptionError(InputError, TypeError):
    """There is no option of this name. It is a TypeError too, as Python itself would raise."""


class ImpossibleMomentsError(InputError):
    """No density on the support has these moments."""


class NotAttainedError(InputError):
    """Densities have these moments, but none of them has the greatest entropy."""


class NumericalError(MomentBoundsError):
    """A computation did not reach its stated accuracy, so it gives no answer."""
