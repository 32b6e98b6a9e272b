"""Backing off while the store cannot be used, and saying so once."""

import logging
import time

from runner.model.errors import StoreError
from runner.model.units import format_duration
from runner.service import events


class Outage:
    def __init__(self, longest_pause: float) -> None:
        self._longest_pause = longest_pause
        self.retry_at = self._began = 0.0
        self._is_logged = False

    def failed(self, now: float, error: StoreError) -> None:
        self._began = self._began or now
        lasted = time.monotonic() - self._began
        if lasted >= 1 and not self._is_logged:
            self._is_logged = True
            message = f"not claiming, and retrying after {format_duration(lasted * 1000)} of trouble: {error}"
            events.say(logging.WARNING, "store_away", message)
        self.retry_at = time.monotonic() + min(lasted / 4 + 0.005, self._longest_pause)

    def succeeded(self) -> None:
        if self._is_logged:
            events.say(logging.WARNING, "store_back", "the store is back; carrying on")
        self._began, self._is_logged = 0.0, False
