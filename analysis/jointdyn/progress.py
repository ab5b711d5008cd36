"""Long work says what it is doing, on standard error, and is never silent for 10 seconds."""

import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from time import monotonic

SILENT_SECONDS = 8.0
# It ends a line that only breaks a silence, and so is no job's last word.
STILL = " ..."


@dataclass(eq=False)
class _Step:
    name: str
    doing: str
    started: float
    spoke: float

    def say(self, text: str) -> None:
        self.doing = text
        self.write(text)

    def write(self, text: str) -> None:
        now = monotonic()
        for each in _open:
            each.spoke = now
        with suppress(OSError, ValueError):  # A closed terminal must not cost a fit.
            sys.stderr.write(f"{self.name} [{now - self.started:.0f} s] {text}\n")
            sys.stderr.flush()

    def watch(self, ended: threading.Event) -> None:
        while not ended.wait(SILENT_SECONDS / 16):
            if _open[-1:] == [self] and monotonic() > self.spoke + SILENT_SECONDS:
                self.write(self.doing + STILL)


_open: list[_Step] = []


@contextmanager
def step(name: str, doing: str = "working") -> Iterator[None]:
    """Also a decorator. After a silence, the innermost open step says what it is doing."""
    own = _Step(name, doing, monotonic(), _open[-1].spoke if _open else monotonic())
    ended = threading.Event()
    watcher = threading.Thread(target=own.watch, args=(ended,), daemon=True)
    _open.append(own)
    watcher.start()
    try:
        yield
    finally:
        _open.remove(own)
        ended.set()
        watcher.join()


def voice(name: str) -> Callable[[str], None]:
    """Renames the innermost step, and gives the function by which it says what it is doing."""
    _open[-1].name = name
    return _open[-1].say


def counted[T](items: Collection[T], what: str) -> Iterator[T]:
    """The items. Meanwhile, a line that breaks a silence says how far along they are."""
    steps = _open[-1:]
    before = [own.doing for own in steps]
    for done, item in enumerate(items):
        for own in steps:
            own.doing = f"{what}: {done / len(items):.0%}"
        yield item
    for own, doing in zip(steps, before, strict=True):
        own.doing = doing
