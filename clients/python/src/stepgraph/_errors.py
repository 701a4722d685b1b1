from __future__ import annotations


class StepgraphError(Exception):
    """Misuse or broken infrastructure. A step that raises is a result, not one of these."""

    def __init__(self, code: str, message: str, line: int | None = None) -> None:
        super().__init__(code, message, line)
        #: Stable across releases, such as `UNKNOWN_STEP`.
        self.code = code
        self.message = message
        #: Of a `SYNTAX_ERROR`.
        self.line = line

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"
