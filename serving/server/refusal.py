"""The exception that ends a call with an error status."""

from grpc import StatusCode

LONGEST_MESSAGE = 1024


class Refusal(Exception):
    """A call that ends with a status other than OK."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        if len(message) > LONGEST_MESSAGE:
            message = message[:LONGEST_MESSAGE] + "...TRUNCATED"
        super().__init__(message)
        self.code = code
