"""Waiting for another process."""

import time


def eventually(look, seconds=180):
    """The first true result. A server that is starting or has been killed counts as not yet."""
    deadline, failure = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if found := look():
                return found
        except OSError as error:
            failure = error
        time.sleep(0.2)
    raise TimeoutError(f"still false after {seconds} s") from failure
