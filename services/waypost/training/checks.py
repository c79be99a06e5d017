"""The process that opens uploads for the training service, which must not grow with them.

It writes an empty line once it is ready, and then a line of JSON for each one that it reads.
"""

import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from waypost.errors import WaypostError
from waypost.files import WorldFile
from waypost.maps.floor import Floor, Safety
from waypost.maps.grid import FREE, GridMap
from waypost.model import from_bytes
from waypost.model.storage import MAX_MODEL_BYTES
from waypost.server.logs import configure_logs
from waypost.server.settings import Settings, read_settings
from waypost.server.status import describe
from waypost.store.job_record import Spec
from waypost.training.env_modules import import_env_modules
from waypost.training.summary import summary_of
from waypost.training.upload import Upload


def _check(request: dict[str, Any], settings: Settings) -> Any:
    if "model" in request:
        data = WorldFile(Path(request["model"])).read(MAX_MODEL_BYTES)
        return summary_of(from_bytes(data)).model_dump()
    upload = Upload(Path(request["folder"]), request["files"])
    return upload.prepare(Spec(**request["spec"]), settings).origin.method


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    settings = read_settings()
    configure_logs("checks", settings.log_level)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # An environment may print.
    with suppress(WaypostError):  # Each job that needs them says so.
        import_env_modules(settings)
    # Compile now, or the first map would spend its budget on that.
    Floor(GridMap("warm-up", np.full((9, 9), FREE, np.uint8), 8), Safety(1, 1))
    print(file=replies, flush=True)
    for line in sys.stdin:
        try:
            reply = {"result": _check(json.loads(line), settings)}
        except Exception as error:
            kinds = (kind for kind in WaypostError.__subclasses__() if isinstance(error, kind))
            reply = {"error": [next(kinds, WaypostError).__name__, *describe(error)]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
