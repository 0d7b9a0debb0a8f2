"""Errors of the running service. Each carries its HTTP status and a stable code."""

from varisource.errors import VarisourceError


class ServiceError(VarisourceError):
    status = 422
    code = "invalid"


class UnauthorizedError(ServiceError):
    status = 401
    code = "unauthorized"


class ForbiddenError(ServiceError):
    status = 403
    code = "forbidden"


class NotFoundError(ServiceError):
    status = 404
    code = "not_found"


class ConflictError(ServiceError):
    status = 409
    code = "conflict"


class StaleError(ConflictError):
    code = "stale"


class LostScanError(ServiceError):
    status = 410
    code = "lost"


class RemovedScanError(LostScanError):
    code = "removed"

    def __init__(self, sequence: int) -> None:
        super().__init__(
            f"The readings of scan {sequence} were removed, as VARISOURCE_KEEP_SCANS_DAYS asks. "
            "Its scores and tags are kept."
        )


class TooLargeError(ServiceError):
    status = 413
    code = "too_large"


class UnavailableError(ServiceError):
    status = 503
    code = "unavailable"


class LeaseLostError(Exception):
    """The job was cancelled, or another trainer took it over."""
