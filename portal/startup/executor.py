"""The executor, with the threads that read GPUs and follow Kubernetes's nodes."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click
from django.conf import settings

from portal.startup.locks import exclusive
from portal.startup.readers import reader_for
from scheduler.executors.interface import Executor
from scheduler.executors.local import LocalExecutor
from scheduler.executors.local.engine import Engine
from scheduler.models import Cluster, Installation
from scheduler.services.execution import Dispatcher
from scheduler.services.readings import keep_reading
from scheduler.services.stores import log_store


@contextmanager
def executing() -> Iterator[None]:
    """Runs the executor in a thread. Afterwards tasks keep running, except the demo's."""
    is_demo, installation = Cluster.objects.current().is_simulated, Installation.objects.current()
    with (
        exclusive("executor", "executor"),
        closing(_executor(installation, is_demo)) as executor,
    ):
        dispatcher, stopping = Dispatcher(executor), threading.Event()
        threads = [threading.Thread(target=dispatcher.run, args=[stopping], name="executor", daemon=True)]
        reading = [reader_for(installation, is_demo), stopping]
        # Never joined: a driver that hangs must not hold up a shutdown.
        threading.Thread(target=keep_reading, args=reading, name="readings", daemon=True).start()
        if installation.is_kubernetes:
            from scheduler.services.cluster_watch import watch_cluster

            arguments = [settings.KUBERNETES, installation.uid, stopping]
            threads.append(threading.Thread(target=watch_cluster, args=arguments, name="nodes", daemon=True))
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopping.set()
            executor.wake()
            for thread in threads:
                thread.join()
            if is_demo:
                dispatcher.stop_all_tasks()


def _executor(installation: Installation, is_demo: bool) -> Executor:
    try:
        if installation.is_kubernetes:
            # Imported here, as the client library adds a second to every start.
            from scheduler.executors.kubernetes.executor import KubernetesExecutor

            return KubernetesExecutor(settings.KUBERNETES, installation.uid, log_store())
        engine = Engine.find(installation.executor) if installation.uses_images else None
        return LocalExecutor(settings.DATA_DIR / "tasks", log_store(), simulated_gpus=is_demo, engine=engine)
    except ValueError as error:
        raise click.ClickException(str(error)) from None
