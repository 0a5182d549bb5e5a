"""Virtual time. Actors are greenlets, each running until it sleeps, so a seed fixes the interleaving."""

import random
import secrets
import sys
import time
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from math import inf
from types import SimpleNamespace
from unittest import mock

from greenlet import getcurrent, greenlet

EPOCH = 1_800_000_000


class Broken(AssertionError):
    """A promise did not hold."""

    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


class Killed(BaseException):
    """The process ended here: a timeout, a crash or a power cut."""


@dataclass
class Process:
    """What the threads of one invocation or command share."""

    name: str
    dies_at: float = inf
    started: float = 0
    skew: float = 0  # Of its wall clock.
    store: object = None
    batch: list = field(default_factory=list)
    read_source: bool = False
    queried: str = ""  # The `pk` of its last Query.


class Task(greenlet):
    """An actor, and the Future of its result."""

    def __init__(self, scheduler, process, function):
        super().__init__(parent=scheduler.hub)
        self.scheduler = scheduler
        self.process = process
        self.function = function
        self.ticket = None
        self.finished = False
        self.value = self.error = None
        self.waiters = []

    def run(self):
        try:
            self.value = self.function()
        except Broken:
            raise
        except (Exception, Killed) as error:
            if self.waiters is None:
                raise
            self.error = error
        self.finished = True
        for waiter in self.waiters or ():
            self.scheduler.wake(waiter)

    def exception(self):
        self.scheduler.wait([self])
        return self.error

    def result(self):
        if error := self.exception():
            raise error
        return self.value


class Scheduler:
    def __init__(self, seed, trace=None):
        self.random = random.Random(seed)
        self.now = self.random.random()
        self.hub = getcurrent()
        self.trace = trace
        self.skews = (0,)  # What a machine's clock may be off by.
        self._queue = []
        self._tickets = count()
        self._tasks = []

    @property
    def process(self):
        return getcurrent().process

    def chance(self, share):
        return self.random.random() < share

    def note(self, *words):
        if self.trace:
            name = getattr(getcurrent(), "process", Process("")).name
            self.trace(" ".join(map(str, [f"{self.now:9.3f} {name:14}", *words])))

    def submit(self, process, function, after=0):
        """Start a task whose error is kept for whoever asks for its result."""
        self._tasks.append(task := Task(self, process, function))
        self.wake(task, after)
        return task

    def new_process(self, name, after=0, **more):
        return Process(name, started=self.now + after, skew=self.random.choice(self.skews), **more)

    def spawn(self, name, function, after=0):
        """Start an actor whose error ends the schedule."""
        self.submit(self.new_process(name, after), function, after).waiters = None

    def wake(self, task, after=0):
        """Only a task's latest ticket is honoured, which is how a wait ends before its timeout."""
        task.ticket = next(self._tickets)
        heappush(self._queue, (self.now + after, task.ticket, task))

    def sleep(self, seconds):
        if not self._queue or self.now + seconds < self._queue[0][0]:
            self.now += seconds
        else:
            self.wake(getcurrent(), seconds)
            self.hub.switch()

    def wait(self, tasks, timeout=None, return_when=futures.ALL_COMPLETED):
        """As `concurrent.futures.wait`."""
        me, until = getcurrent(), inf if timeout is None else self.now + timeout
        while (running := [task for task in tasks if not task.finished]) and self.now < until:
            if return_when == futures.FIRST_EXCEPTION and any(task.error for task in tasks):
                break
            for task in running:
                task.waiters.append(me)
            if timeout is not None:
                self.wake(me, until - self.now + 1e-6)
            self.hub.switch()
            me.ticket = None
            for task in running:
                task.waiters.remove(me)
        return SimpleNamespace(done=[task for task in tasks if task.finished], not_done=running)

    def run(self):
        """Until no actor has anything left to do."""
        try:
            while self._queue:
                at, ticket, task = heappop(self._queue)
                if ticket == task.ticket:
                    self.now = max(self.now, at)
                    task.switch()
            if stuck := [task.process.name for task in self._tasks if not task.finished]:
                raise Broken("progress", f"{stuck} wait for ever")
        finally:
            for task in self._tasks:  # After a failure, unwind the rest without letting them act.
                task.process.dies_at = -inf
                while task:
                    task.throw()
            self._tasks.clear()


class Pool:
    """A ThreadPoolExecutor whose threads are actors, so that the parallel paths are interleaved too."""

    def __init__(self, scheduler):
        self.scheduler = scheduler
        self.tasks = []

    def submit(self, function, *arguments):
        self.tasks.append(self.scheduler.submit(self.scheduler.process, lambda: function(*arguments)))
        return self.tasks[-1]

    def shutdown(self, wait=True, cancel_futures=False):
        if wait:
            self.scheduler.wait(self.tasks)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.shutdown()


def product_modules():
    return [module for name, module in sys.modules.items() if name.startswith("sortview")]


@contextmanager
def virtual(current):
    """Give sortview, and nothing else, the clock, chance and threads of the scheduler `current()`."""
    clock = SimpleNamespace(
        time=lambda: EPOCH + current().now + current().process.skew,
        monotonic=lambda: current().now,
        sleep=lambda seconds: current().sleep(seconds),
    )
    stand_ins = [
        (time, clock),
        (random, SimpleNamespace(uniform=lambda low, high: current().random.uniform(low, high))),
        (secrets, SimpleNamespace(token_urlsafe=lambda size: f"{current().random.getrandbits(48):x}")),
        (futures.ThreadPoolExecutor, lambda workers: Pool(current())),
        (futures.wait, lambda *given, **named: current().wait(*given, **named)),
    ]
    with ExitStack() as stack:
        for module in product_modules():
            for name, value in list(vars(module).items()):
                for real, stand_in in stand_ins:
                    if value is real:
                        stack.enter_context(mock.patch.object(module, name, stand_in))
        yield
