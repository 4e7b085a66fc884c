"""Errors of the API server, and a stand-in for a call that fails with one."""

from metacontroller.model.errors import ApiError

DENIED = ApiError(403, "Forbidden", 'User "daemon" cannot use resource "things"')
DOWN = ApiError(503, "ServiceUnavailable", "try later")


def raising(error):
    def call(*_):
        raise error

    return call
