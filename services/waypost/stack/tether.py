"""`python -m waypost.stack.tether COMMAND...` becomes COMMAND, tied to its parent's life.

On Linux it then gets SIGTERM when the parent dies, so even `kill -9` leaves no orphan on a port.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    os.execvp(sys.argv[1], sys.argv[1:])
