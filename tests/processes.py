"""What is left of a run that was stopped."""

import time

import psutil


def _is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def survivors(family):
    """Those that still run after a minute. A container may never reap those that have ended."""
    deadline = time.monotonic() + 60
    while (alive := list(filter(_is_running, family))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive
