"""Errors that a user can act on. Each message is one line: the thing, the cause, the way out."""


class VarisourceError(ValueError):
    """Bad input or a bad request, as opposed to a fault in this program."""


class ReadError(VarisourceError):
    """A file can't be read as scans."""


class FitError(VarisourceError):
    """The baseline or the settings can't give a model."""


class RetrainingNeededError(FitError):
    """New limits alone would hide faults on these parts."""


class ScanMismatchError(VarisourceError):
    """A scan is of another layout than the model's baseline."""


class ModelFileError(VarisourceError):
    """A file is not a model that this release can open."""
