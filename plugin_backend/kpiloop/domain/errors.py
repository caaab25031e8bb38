"""Errors whose message is written for the person who has to act on it."""


class KpiloopError(Exception):
    """Shown as it is, without a traceback. Never holds a secret."""


class InvalidInput(KpiloopError):
    """A config, file or request that cannot be used. Trying again will not help."""


class NotFound(InvalidInput):
    """A monitor, incident, verdict or version that does not exist."""


class Conflict(InvalidInput):
    """It would replace something newer, which its sender has not seen."""


class Unavailable(KpiloopError):
    """InfluxDB, Grafana or the store failed. Trying again may help."""


def cause_of(error: BaseException) -> str:
    """Fit to show to anyone. What we did not expect may hold anything, and stays in the log."""
    return (
        str(error)
        if isinstance(error, KpiloopError)
        else f"an unexpected {type(error).__name__}; see kpiloop's log"
    )
