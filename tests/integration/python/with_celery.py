"""Celery with sherd as broker and result store. With the argument "worker", this is the worker."""

import os
import sys

from celery import Celery, chord

URL = f"redis://127.0.0.1:{os.environ['SHERD_PORT']}"
WAIT = {"timeout": 60}
app = Celery("jobs", broker=f"{URL}/0", backend=f"{URL}/1")


@app.task(name="add")
def add(a, b):
    return a + b


@app.task(name="total")
def total(numbers):
    return sum(numbers)


@app.task(name="flaky", bind=True)
def flaky(task):
    if task.request.retries < 2:
        raise task.retry(countdown=0.05)
    return task.request.retries


@app.task(name="broken")
def broken():
    raise ValueError("as planned")


def submit_and_check():
    results = [add.apply_async((i, i), priority=i % 10) for i in range(30)]
    assert [result.get(**WAIT) for result in results] == list(range(0, 60, 2))
    assert (add.s(1, 2) | add.s(3) | add.s(4))().get(**WAIT) == 10
    assert chord(add.s(i, 1) for i in range(10))(total.s()).get(**WAIT) == 55
    assert flaky.delay().get(**WAIT) == 2
    assert isinstance(broken.delay().get(propagate=False, **WAIT), ValueError)
    assert app.control.ping(["worker@test"], **WAIT) == [{"worker@test": {"ok": "pong"}}]
    print("passed")


if sys.argv[1:] == ["worker"]:
    app.worker_main(["worker", "--pool=solo", "--hostname=worker@test", "--without-mingle"])
else:
    submit_and_check()
