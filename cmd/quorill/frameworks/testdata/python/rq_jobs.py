import logging
import sys
from datetime import timedelta

import redis
import redis.backoff
import redis.retry
import rq
from rq.job import Job
from rq.suspension import is_suspended, resume, suspend

from harness import NODES, PASSWORD, SENTINEL_MODE, expect, kind_of, perform, serve


def plain(host, port, password):
    return redis.Redis(host, port, password=password)


def sentinel(nodes, password):  # nodes: [("127.0.0.1", 7001), ...]
    return redis.Sentinel(
        nodes, sentinel_kwargs={"password": password, "socket_timeout": 3}, password=password,
        retry=redis.retry.Retry(redis.backoff.ConstantBackoff(0.2), 50), retry_on_error=[redis.ConnectionError],
    ).master_for("quorill")


connection = sentinel(NODES, PASSWORD) if SENTINEL_MODE else plain(*NODES[0], PASSWORD)
queues = {name: rq.Queue(name, connection=connection) for name in ("high", "default", "low")}


def job():
    current = rq.get_current_job()
    return perform(current.id, first_attempt=current.retries_left == 2)


def add(queue, job_id, **options):
    return queue.enqueue("rq_jobs.job", job_id=job_id, retry=rq.Retry(max=2), **options)


def enqueue(job_id):
    queue = queues.get(kind_of(job_id), queues["default"])
    if kind_of(job_id) == "flow":
        add(queue, job_id, depends_on=[add(queue, f"{job_id}_a"), add(queue, f"{job_id}_b")])
    elif kind_of(job_id) == "delayed":
        queue.enqueue_in(timedelta(seconds=2), "rq_jobs.job", job_id=job_id)
    else:
        add(queue, job_id)


def state(job_id):
    found = Job.fetch(job_id, connection)
    status = found.get_status().value
    if status == "finished":
        return f"completed {found.return_value()}"
    if status == "queued" and found.get_position() is None:
        return "gone"
    if status == "deferred" and "gone" in (state(child.id) for child in found.fetch_dependencies()):
        return "gone"
    return status


def client():
    serve(enqueue=enqueue, state=state)


def worker():
    import rq_jobs  # noqa: F401 - This spares each forked job the import.

    handler = logging.StreamHandler()
    handler.addFilter(lambda record: "harness.Planned" not in record.getMessage())
    logging.basicConfig(handlers=[handler])
    rq.Worker(queues.values(), name="tested", connection=connection).work(with_scheduler=True, logging_level="WARNING")


def admin():
    inspect_workload()
    manage_jobs(rq.Queue("admin", connection=connection))


def inspect_workload():
    expect({queue.name for queue in rq.Queue.all(connection)}, set(queues))
    [found] = rq.Worker.all(connection)
    expect(found.name, "tested")
    assert found.successful_job_count > 0 and found.failed_job_count > 0 and found.total_working_time > 0
    failed = queues["default"].failed_job_registry
    expect({kind_of(job_id) for job_id in failed.get_job_ids()}, {"failed"})
    results = Job.fetch(failed.get_job_ids()[0], connection).results()
    assert "Planned" in results[0].exc_string, results
    suspend(connection)
    assert is_suspended(connection)
    resume(connection)


def manage_jobs(queue):
    add(queue, "plain-a")
    queue.enqueue("rq_jobs.job", job_id="failed-b")
    add(queue, "plain-c", at_front=True)
    later = queue.enqueue_in(timedelta(hours=1), "rq_jobs.job", job_id="plain-d")
    expect(queue.job_ids, ["plain-c", "plain-a", "failed-b"])
    expect(queue.scheduled_job_registry.get_job_ids(), [later.id])
    queue.fetch_job("plain-c").cancel()
    expect(queue.canceled_job_registry.get_job_ids(), ["plain-c"])

    # A worker of one queue takes its jobs with LMOVE.
    rq.SimpleWorker([queue], connection=connection).work(burst=True, logging_level="CRITICAL")
    expect(queue.finished_job_registry.get_job_ids(), ["plain-a"])
    queue.failed_job_registry.requeue("failed-b")
    queue.scheduled_job_registry.requeue(later)
    expect(queue.count, 2)
    expect(queue.empty(), 2)
    assert not Job.exists("failed-b", connection)
    queue.delete()
    assert queue not in rq.Queue.all(connection)


if __name__ == "__main__":
    {"client": client, "worker": worker, "admin": admin}[sys.argv[1]]()
