"""The same ordered map as `in_threads`, on a Ray cluster."""

import logging
import os
import pickle
import socket
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from operator import length_hint
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from tagseg.errors import TagsegError
from tagseg.parallel.threads import CORES, Executor, in_threads

WORKER_CORES = 4
"""A CPU worker's threads. They share one copy of the model."""
BLOCK = 32
"""Photos in one task, on a CPU. A GPU takes eight times as many."""
WINDOW = 8192
"""Photos for each worker that are handed to Ray at a time. Its workers start anew for each such window."""
RETRIES = 3
"""How often a task is run again after its worker died."""


def connect(*, gpus: bool = True) -> Executor:
    """Use the cluster that this process is in, or the one at `RAY_ADDRESS`, or else start one on this machine."""
    address = os.environ.get("RAY_ADDRESS") or "local"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise TagsegError(f"--ray needs the extra tagseg[ray] ({error}). Install it, or drop --ray.") from None
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    if not ray.is_initialized():
        _start() if address == "local" else _join(address)
    return partial(on_cluster, gpus=gpus)


def _start() -> None:
    """Start a cluster that neither listens beyond this machine nor calls anyone.

    Ray has no option for either. It keeps to loopback only where it thinks that the system allows no clusters. And
    its API server, which Ray Data does not need, asks the cloud metadata addresses even with usage statistics off.
    """
    import ray

    with (
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", num_cpus=CORES, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)


def _join(address: str) -> None:
    import ray

    if "://" in address:
        raise TagsegError(
            f"RAY_ADDRESS is {address}, but Ray Data cannot run through Ray's client or jobs address. "
            "Run tagseg on a node of the cluster, with RAY_ADDRESS=auto or HOST:PORT."
        )
    try:
        if address != "auto":  # Ray itself would keep trying for many minutes.
            head = urlsplit(f"//{address}")
            socket.create_connection((head.hostname, head.port or 0), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise TagsegError(
            f"Cannot join the Ray cluster at RAY_ADDRESS={address}: {error}. "
            "Set it to the head's HOST:PORT, or unset it to use this machine alone."
        ) from error


@dataclass(frozen=True)
class Workers:
    """How many workers a cluster has room for, and what each takes."""

    count: int
    cores: int
    gpus: int

    @classmethod
    def of(cls, nodes: Iterable[dict[str, float]]) -> "Workers":
        """One for each GPU among the nodes' resources or, if there is none, one for every few cores."""
        sizes = [(int(node["CPU"]), int(node.get("GPU", 0))) for node in nodes if node.get("CPU", 0) >= 1]
        if with_gpus := [(cpus, gpus) for cpus, gpus in sizes if gpus]:
            cores = max(min(2 * WORKER_CORES, *(cpus // gpus for cpus, gpus in with_gpus)), 1)
            return cls(sum(min(gpus, cpus // cores) for cpus, gpus in with_gpus), cores, 1)
        options = range(min([WORKER_CORES, *(cpus for cpus, _ in sizes)]), 0, -1)
        cores = min(options[:2], key=lambda cores: sum(cpus % cores for cpus, _ in sizes))
        return cls(max(sum(cpus // cores for cpus, _ in sizes), 1), cores, 0)


class Worker:
    """Holds the function for as long as it lives, so that a model in it is loaded once."""

    def __init__(self, shipped: list[Any]) -> None:
        import ray

        self.work = pickle.loads(ray.get(shipped[0]))

    def __call__(self, block: Any) -> Any:
        return _block(list(in_threads(self._run, block["value"].to_pylist())))

    def _run(self, item: bytes) -> bytes:
        from ray import cloudpickle

        try:
            return cloudpickle.dumps((self.work(pickle.loads(item)), None))
        except (TagsegError, OSError) as error:  # As a value, it keeps its type and its place in the order.
            return cloudpickle.dumps((None, error))


def on_cluster(work: Callable[[Any], Any], items: Iterable[Any], *, gpus: bool) -> Iterator[Any]:
    """`map`, in order, over batches of photos. `work` may run twice on a batch, if a worker dies."""
    import ray

    shipped, rest = ray.put(ray.cloudpickle.dumps(work)), iter(items)
    while True:
        workers = Workers.of(node["Resources"] | ({} if gpus else {"GPU": 0}) for node in ray.nodes() if node["Alive"])
        window, photos = [], 0
        for item in rest:
            window.append(ray.cloudpickle.dumps(item))
            photos += max(length_hint(item), 1)
            if photos >= WINDOW * workers.count * 8**workers.gpus:
                break
        if not window:
            return
        # Several blocks for each worker, so that all finish together, but enough in each for all of its threads.
        size = min(BLOCK * 8**workers.gpus * len(window) // photos, len(window) // (4 * workers.count))
        size = max(size, workers.cores)
        blocks = [_block(window[at : at + size]) for at in range(0, len(window), size)]
        with closing(_results(shipped, blocks, workers)) as results:
            for result, error in map(pickle.loads, results):
                if error:
                    raise error
                yield result


def _results(shipped: Any, blocks: list[Any], workers: Workers) -> Any:
    import ray

    source = ray.data.from_blocks(blocks)
    source.context.execution_options.preserve_order = True
    source.context.enable_progress_bars = source.context.print_on_execution_start = False
    # `max_task_retries` goes in Ray 2.64, hence the extra's bound. Without it a fatal photo is tried for ever.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        done = source.map_batches(
            Worker,
            fn_constructor_args=([shipped],),
            batch_size=len(blocks[0]),
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=min(workers.count, len(blocks))),
            num_cpus=workers.cores,
            num_gpus=workers.gpus,
            runtime_env={"env_vars": {"OMP_NUM_THREADS": str(workers.cores), "RAY_USAGE_STATS_ENABLED": "0"}},
            max_task_retries=RETRIES,
        )
    try:
        for block in done.iter_batches(batch_size=None, batch_format="pyarrow"):
            yield from block["value"].to_pylist()
    except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
        raise TagsegError(
            "Ray's workers keep dying. Check that every node has this version of tagseg and enough memory, then run "
            f"the same command to go on. Ray says: {error}"
        ) from error


def _block(values: list[bytes]) -> Any:
    import pyarrow

    return pyarrow.table({"value": pyarrow.array(values, pyarrow.large_binary())})
