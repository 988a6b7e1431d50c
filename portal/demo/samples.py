"""The sample demo's users, device profiles and jobs."""

import secrets
from pathlib import Path
from typing import NamedTuple

from portal.demo.sample_storages import add_storages
from scheduler.formats.cluster import parse_cluster
from scheduler.formats.device_profiles import parse_profile
from scheduler.formats.draft import apply_draft, read_draft
from scheduler.formats.draft_model import RoleDraft
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.formats.yaml_writer import Bare
from scheduler.services import accounts, device_profiles, jobs, node_devices

CLUSTER_FILE = Path(__file__).with_name("cluster.yaml")

_USERS = {"researcher": ["vision", "language"], "engineer": ["language"], "student": ["vision"]}
_PROFILES = (
    """
    name: gpus-with-rdma
    description: Two GPUs that know bfloat16, and an RDMA NIC
    groups:
      - {resources:PGPU: 2, trait:CUSTOM_BF16: required}
      - {resources:CUSTOM_NIC: 1, trait:CUSTOM_RDMA: required}
    """,
    """
    name: fpga-video
    description: A Xilinx FPGA for transcoding
    groups:
      - {resources:FPGA: 1, trait:CUSTOM_XILINX: required, accel:bitstream_id: h265-encoder}
    """,
    """
    name: small-slice
    description: A vGPU with 4 GiB
    groups:
      - {resources:VGPU: 1, resources:CUSTOM_VRAM_MB: 4096}
    """,
)

# A make-believe GPU mirrors its task's CPU use. All samples together keep under a third of one core busy.
_TRAIN = """\
echo "Rank $NODE_RANK of $NNODES on make-believe GPUs $CUDA_VISIBLE_DEVICES"
trap 'echo; echo "Got SIGTERM: saving a checkpoint"; exit 0' TERM
compute() {{  # keeps a core busy for that many tenths of a second, in a step of two seconds
  if [ "$1" -gt 0 ]; then
    (end=$((SECONDS + 2)); while [ $SECONDS -lt $end ]; do :; done) &
    sleep "0.$1"; kill $!; wait $! 2>/dev/null || true
  fi
  sleep "1.$((9 - $1))" & wait $!
}}
for epoch in $(seq {epochs}); do
  for percent in 20 40 60 80 100; do
    printf '\\repoch %d  %3d%%' "$epoch" "$percent"
    compute $(({load}))
  done
  printf '  loss 0.%03d\\n' $((9000 / (epoch + 9)))
done"""
_NOTEBOOK = """\
echo "The notebook is ready. (A sample: nobody will use it.)"
sleep 14400"""
_SERVE = """\
env | grep -E '^ROOST_(GPU|GROUP|DEVICE)' | sort
sleep 14400"""
_FLAKY = """\
echo "Fetching shard $PAI_TASK_INDEX"
sleep 3
if [ "$FC_FRAMEWORK_ATTEMPT_ID" = 0 ] && [ "$PAI_TASK_INDEX" = 1 ]; then
  echo "Connection reset by the data server" >&2
  exit 1
fi
sleep 3
cp "$ROOST_STORAGE_DATASETS/squares.csv" "$ROOST_OUTPUT_DIR/shard-$PAI_TASK_INDEX.csv"
echo Done"""
_OUT_OF_MEMORY = """\
echo "Loading the model with batch size 512"
sleep 2
echo "RuntimeError: CUDA out of memory. (A sample: this line is only printed.)" >&2
exit 1"""


class _Sample(NamedTuple):
    user: str
    name: str
    vc: str
    sku: str
    tasks: int
    gpus: int
    commands: str
    priority_class: str = "test"
    max_runtime: str = ""
    lease: str = ""
    devices: tuple[str, str] | None = None  # a key of the role under extras.roost, and its value


_BUSY = _TRAIN.format(epochs=360, load="epoch % 6 ? 4 : 1")  # it eases off for a checkpoint
_FIRST_RANK_BUSY = _TRAIN.format(epochs=180, load="NODE_RANK == 0 ? 2 : 0")
_STARVED = _TRAIN.format(epochs=360, load=0)
_JOBS = (
    _Sample("engineer", "pretrain-7b", "language", "A100", 1, 8, _BUSY, "prod", "75m"),
    _Sample("researcher", "forgotten-notebook", "language", "A100", 1, 8, _NOTEBOOK, "prod", "5h", "2h"),
    _Sample("engineer", "finetune-chat", "language", "A100", 1, 4, _TRAIN.format(epochs=30, load=4)),
    _Sample("researcher", "segment-scans", "vision", "A100", 2, 2, _FIRST_RANK_BUSY, max_runtime="45m"),
    _Sample("researcher", "prepare-shards", "vision", "T4", 2, 1, _FLAKY),
    _Sample("researcher", "big-batch", "language", "V100", 1, 4, _OUT_OF_MEMORY),
    _Sample("student", "sweep-on-idle-gpus", "vision", "V100", 3, 2, _STARVED, "oppo", "75m"),
    _Sample("student", "serve-models", "vision", "T4", 3, 1, _SERVE, devices=("gpuFraction", "0.3")),
    _Sample(
        "researcher", "decode-videos", "vision", "T4", 1, 0, _SERVE, devices=("deviceProfile", "small-slice")
    ),
)


def add_users_and_jobs() -> dict[str, str]:
    """Returns the users' passwords."""
    passwords = {name: secrets.token_urlsafe(12) for name in _USERS}
    users = {name: accounts.create_user(name, passwords[name], vcs=vcs) for name, vcs in _USERS.items()}
    node_devices.declare_all(parse_cluster(CLUSTER_FILE.read_bytes()).devices)
    for profile in _PROFILES:
        device_profiles.create(parse_profile(profile))
    add_storages()
    for sample in _JOBS:
        jobs.submit(users[sample.user], _job_file(sample))
    return passwords


def _job_file(sample: _Sample) -> str:
    draft = read_draft("")
    draft.name, draft.vc, draft.priority_class = sample.name, sample.vc, sample.priority_class
    draft.max_runtime, draft.lease = sample.max_runtime, sample.lease
    draft.retry_count = "2"
    draft.roles = [
        RoleDraft(
            name="worker",
            instances=str(sample.tasks),
            image="python:3.12",
            commands=sample.commands,
            sku=sample.sku,
            gpus=str(sample.gpus),
            cpus=str(1 if sample.devices else 4 * sample.gpus),
            memory_mib=str(2048 if sample.devices else 8192 * sample.gpus),
        )
    ]
    editor = YamlEditor(apply_draft("", draft))
    editor.set(("extras", "storages"), [{"name": "datasets"}])
    if sample.devices:
        key, value = sample.devices
        editor.set(("extras", "roost", "taskRoles", "worker", key), Bare(value))
    return editor.text
