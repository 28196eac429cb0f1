import time


def wait_for(condition, timeout=20, message=""):
    """Return the condition's first true value. It may also fail an assertion to say "not yet"."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while True:
        try:
            if last := condition():
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {message or 'a condition'}; last saw {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
