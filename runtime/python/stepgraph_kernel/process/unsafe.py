"""Why a forked copy of this process would hang, or differ from it."""


class UnsafeForkError(Exception):
    """Its message completes the sentence "No checkpoint was taken, since …"."""
