"""The modules that the operator has named, whose import registers Gymnasium environments."""

from importlib import import_module
from importlib.util import find_spec

import structlog

from waypost.errors import InvalidInput, Refused
from waypost.server.settings import Settings

log = structlog.get_logger()


def check_env_modules(settings: Settings) -> None:
    """Stop a start for a module that is not installed. This imports nothing."""
    for name in settings.env_modules:
        if find_spec(name.partition(".")[0]) is None:
            raise InvalidInput("BAD_SETTING", f"WAYPOST_ENV_MODULES: {name} is not installed")


def import_env_modules(settings: Settings) -> None:
    for name in settings.env_modules:
        try:
            import_module(name)
        except Exception as error:
            log.exception("cannot import a module", module=name)
            message = f"the server cannot import {name} (WAYPOST_ENV_MODULES); see its log"
            raise Refused("ENV_MODULE_FAILED", message) from error
