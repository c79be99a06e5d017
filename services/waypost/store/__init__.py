"""Models, rules and jobs in Redis. No other package knows a key."""

from waypost.store.blobs import Blobs
from waypost.store.changes import Changes
from waypost.store.database import Database
from waypost.store.jobs import Jobs
from waypost.store.models import Models
from waypost.store.queue import Queue
from waypost.store.rules import Rules


class Store:
    """One Redis. Every call blocks, and raises `Unavailable` while Redis is away or full."""

    def __init__(self, url: str) -> None:
        self.database = Database(url)
        self.blobs = Blobs(self.database)
        self.changes = Changes(self.database)
        self.models = Models(self.database)
        self.jobs = Jobs(self.database, self.models)
        self.rules = Rules(self.database, self.models)
        self.queue = Queue(self.database)
