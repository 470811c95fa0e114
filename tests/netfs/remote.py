"""The host's end of the line to an agent."""

import pickle
from functools import partial

_TIMEOUT_SECONDS = 600


class RemoteError(Exception):
    """A call failed in the agent. The text is its traceback."""


class Remote:
    """Has a method for each function of `tests.netfs.agent`, which runs `program`."""

    def __init__(self, name, line, program):
        self.name, self.program = name, program
        line.settimeout(_TIMEOUT_SECONDS)
        self._file = line.makefile("rwb")
        pickle.load(self._file)  # the agent speaks first, since a guest drops what comes before it listens
        self.load(program)

    def _call(self, function, *args, **options):
        pickle.dump((function, args, options), self._file)
        self._file.flush()
        result, failure = pickle.load(self._file)
        if failure:
            raise RemoteError(f"on {self.name}: {failure}")
        return result

    def __getattr__(self, function):
        return partial(self._call, function)
