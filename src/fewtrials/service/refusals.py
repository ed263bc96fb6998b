"""Why a request is not carried out, with its HTTP status. Any other `FewtrialsError` is a 422."""

from http import HTTPStatus

from fewtrials.errors import FewtrialsError


class RequestError(FewtrialsError):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[type["RequestError"], tuple[HTTPStatus, str]]:
        return RequestError, (self.status, str(self))


def no_such_bandit(name: str) -> RequestError:
    return RequestError(
        HTTPStatus.NOT_FOUND, f"There is no bandit {name!r}. Make it with PUT /v1/bandits/{name}."
    )


def no_memory() -> RequestError:
    message = "There is not enough memory for this. Ask for less, or use a smaller table."
    return RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message)


def unavailable(cause: str) -> RequestError:
    return RequestError(
        HTTPStatus.SERVICE_UNAVAILABLE,
        f"{cause} Send the request again: a reward, or a choice that has an id, never counts twice.",
    )
