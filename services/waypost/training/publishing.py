"""Turn a model into a version that is ready to publish."""

import io

from waypost.model import Model
from waypost.store import Store
from waypost.store.models import Version


def draft_version(store: Store, model: Model, source: str) -> Version:
    """Write the model's file to the store. `source` names the job or import that it came from."""
    return Version(
        blob=store.blobs.write(io.BytesIO(model.to_bytes())),
        world=model.origin.world,
        method=model.origin.method,
        passed=model.report["passed"],
        source=source,
    )
