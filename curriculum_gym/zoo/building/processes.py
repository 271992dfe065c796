"""Say why a process ended."""

import signal

_SIGKILL = 9  # Windows has no name for it.


def cause_of_death(status: int, load: str, advice: str) -> str:
    """The end of a sentence like "It died …", and what to try.

    Args:
        status: Its ``exitcode``.
        load: The setting to lower if the system killed it, as it does when memory runs out.
        advice: What to try otherwise.

    >>> cause_of_death(3, "--jobs", "See the log.")
    'with exit status 3. See the log.'
    """
    if status >= 0:
        return f"with exit status {status}. {advice}"
    advice = f"If memory ran out, lower {load}." if -status == _SIGKILL else advice
    return f"by signal {-status} ({signal.strsignal(-status)}). {advice}"
