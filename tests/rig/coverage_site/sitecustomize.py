"""Under `make coverage`, has SIGUSR1 save a Python process's coverage and then kill it."""

import os
import signal

import coverage


def save_and_die(*_):
    if measuring := coverage.Coverage.current():
        measuring.save()
    os.kill(os.getpid(), signal.SIGKILL)


signal.signal(signal.SIGUSR1, save_and_die)
