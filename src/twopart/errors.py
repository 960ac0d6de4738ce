"""The two errors that users catch."""


class InputError(ValueError):
    """The data or the specification cannot be used. The message names the cause and the way out."""


class FitError(RuntimeError):
    """No estimate could be found for a valid model."""
