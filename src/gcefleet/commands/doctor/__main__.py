"""The process in which doctor tries the credentials."""

import sys

from gcefleet.commands.doctor.credentials import attempt

if __name__ == "__main__":
    sys.exit(attempt(sys.argv[1]))
