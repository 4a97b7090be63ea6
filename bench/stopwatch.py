"""Runs a command, then prints its seconds and the peak bytes of its largest process on a last line.

A child's peak starts at its parent's size, so this is a small process of its own.
"""

import os
import sys
from time import perf_counter

if __name__ == "__main__":
    start = perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(f"\n{perf_counter() - start} {usage.ru_maxrss * 1024}")
    sys.exit(os.waitstatus_to_exitcode(status))
