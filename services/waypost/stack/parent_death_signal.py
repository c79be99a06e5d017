"""`python -m waypost.stack.parent_death_signal COMMAND...` becomes COMMAND.

On Linux it then gets SIGTERM when its parent dies, so even `kill -9` leaves no orphan on a port.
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
