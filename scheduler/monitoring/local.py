"""Readers for tasks on this machine: their processes, and its real or make-believe GPUs."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import psutil

from scheduler.monitoring.readings import GpuReading, Sweep, TaskReading, Watched, holders

SIMULATED = "Simulated"
_MIB = 2**20

FindProcesses = Callable[[Collection[str]], Mapping[str, Collection[int]]]  # process ids by uid


class _TaskMeter:
    """A task's CPU time includes that of its children that have ended, so short commands count."""

    def __init__(self) -> None:
        self._before: dict[str, tuple[float, float]] = {}  # by uid: the time, and CPU seconds by then

    def read(self, pids: Mapping[str, Collection[int]]) -> dict[str, TaskReading]:
        readings, before, self._before = {}, self._before, {}
        for uid, members in pids.items():
            now, cpu_seconds, memory = time.monotonic(), 0.0, 0
            for pid in members:
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    cpu_seconds += sum(process.cpu_times()[:4])
                    memory += process.memory_info().rss
            if not memory:
                continue
            self._before[uid] = now, cpu_seconds
            percent = None
            # The sum falls when a process leaves the task's family, and then the use is unknown.
            if uid in before and cpu_seconds >= before[uid][1] - 1e-6:
                percent = max(0, 100 * (cpu_seconds - before[uid][1]) / (now - before[uid][0]))
            readings[uid] = TaskReading(percent, memory / _MIB)
        return readings


class _LocalReader:
    def __init__(
        self, find_processes: FindProcesses, all_gpus: Callable[[], Collection[tuple[str, int]]]
    ) -> None:
        self._find_processes, self._all_gpus, self._meter = find_processes, all_gpus, _TaskMeter()

    def _read_tasks(self, tasks: Sequence[Watched]) -> Sweep:
        return Sweep(tasks=self._meter.read(self._find_processes([task.uid for task in tasks])))


class SimulatedReader(_LocalReader):
    """Each of a task's make-believe GPUs is as busy as its processes keep one core."""

    source = SIMULATED

    def read(self, tasks: Sequence[Watched]) -> Sweep:
        sweep = self._read_tasks(tasks)
        uids, loads = holders(tasks), dict[tuple[str, int], float]()
        for task in tasks:
            if (percent := sweep.tasks.get(task.uid, TaskReading()).cpu_percent) is not None:
                for gpu in task.gpus:
                    loads[task.node, gpu] = min(100, loads.get((task.node, gpu), 0) + percent)
        for place in self._all_gpus():
            sweep.gpus.append(GpuReading(*place, uids.get(place), loads.get(place) if place in uids else 0))
        return sweep


class NvmlReader(_LocalReader):
    source = "NVML"
    _is_ready = False

    def read(self, tasks: Sequence[Watched]) -> Sweep:
        sweep = self._read_tasks(tasks)
        if not (gpus := self._all_gpus()):
            return sweep
        try:
            import pynvml

            if not self._is_ready:
                pynvml.nvmlInit()
                self._is_ready = True
        except Exception as error:  # a mismatched driver fails in more ways than NVMLError
            sweep.problem = f"NVML is not available: {error}"
            return sweep
        uids = holders(tasks)
        for node, index in gpus:
            try:
                reading = _read_gpu(pynvml, GpuReading(node, index, uids.get((node, index))))
            except pynvml.NVMLError as error:
                sweep.problem = f"GPU {index} does not answer: {error}"
                continue
            reading.stray_mib = self._stray_mib(pynvml, reading, tasks)
            sweep.gpus.append(reading)
        return sweep

    def _stray_mib(self, nvml: Any, reading: GpuReading, tasks: Sequence[Watched]) -> float | None:
        if reading.uid is None:
            return reading.memory_mib
        try:
            users = nvml.nvmlDeviceGetComputeRunningProcesses(nvml.nvmlDeviceGetHandleByIndex(reading.gpu))
        except nvml.NVMLError:
            return None
        # Looked up after the GPU's list, so that a process that has just begun is known.
        pids = self._find_processes([task.uid for task in tasks]) if users else {}
        if users and reading.uid not in pids:
            return None
        ours = {pid for members in pids.values() for pid in members}
        strays = (user for user in users if user.pid not in ours and psutil.pid_exists(user.pid))
        return float(sum(user.usedGpuMemory or 0 for user in strays) / _MIB)


def _read_gpu(nvml: Any, reading: GpuReading) -> GpuReading:
    handle = nvml.nvmlDeviceGetHandleByIndex(reading.gpu)

    def ask(question: Callable[[], float]) -> float | None:
        """MIG hides utilisation, consumer cards have no ECC, and so on."""
        try:
            return question()
        except nvml.NVMLError:
            return None

    reading.utilisation = ask(lambda: nvml.nvmlDeviceGetUtilizationRates(handle).gpu)
    reading.memory_mib = ask(lambda: nvml.nvmlDeviceGetMemoryInfo(handle).used / _MIB)
    reading.memory_total_mib = ask(lambda: nvml.nvmlDeviceGetMemoryInfo(handle).total / _MIB)
    reading.power_watts = ask(lambda: nvml.nvmlDeviceGetPowerUsage(handle) / 1000)
    reading.power_limit_watts = ask(lambda: nvml.nvmlDeviceGetEnforcedPowerLimit(handle) / 1000)
    reading.temperature = ask(lambda: nvml.nvmlDeviceGetTemperature(handle, nvml.NVML_TEMPERATURE_GPU))
    uncorrected = nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, nvml.NVML_VOLATILE_ECC
    reading.ecc_errors = ask(lambda: nvml.nvmlDeviceGetTotalEccErrors(handle, *uncorrected))
    return reading
