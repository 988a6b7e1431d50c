"""What the command and the server must agree on. The command reads it without importing Django."""

LOOPBACK = ("127.0.0.1", "localhost", "::1")
EXECUTORS = ("processes", "podman", "docker", "kubernetes")
SERVICES = ("ssh", "jupyter", "tensorboard")  # what `--with` adds to a job
DEFAULT_IMAGE = "python:3.12"
