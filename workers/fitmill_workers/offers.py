"""What a worker's process is able to run."""

import logging

import fitmill
from fitmill.kinds.registry import installed
from fitmill.store.takeover import EARLIER_RELEASES
from fitmill.store.turns import Need

log = logging.getLogger("fitmill")


class Offers:
    def __init__(self) -> None:
        self._installed = installed()

    @property
    def needs(self) -> set[Need]:
        """Those that it meets."""
        versions = (fitmill.__version__, *EARLIER_RELEASES)
        return {Need(version, own) for version in versions for own in (None, *self._installed)}

    def can_load(self, requirement: str | None) -> bool:
        """A model may be registered, yet lack a package of its own. It is then not offered."""
        try:
            if requirement:
                self._installed[requirement]()
        except Exception as error:
            log.warning(
                "This worker can't load the %s, and leaves it to others: %r", requirement, error
            )
            self._installed = {
                name: own for name, own in self._installed.items() if name != requirement
            }
            return False
        return True
