from pathlib import Path

import pytest

from scheduler.formats import trace as trace_format
from scheduler.formats.cluster import parse_cluster
from scheduler.formats.trace import parse_trace

ROOT = Path(__file__).parents[2]
CLUSTER = parse_cluster((ROOT / "examples/cluster.yaml").read_bytes())
PODS = ROOT.parent / "shared/corpus/alibaba-gpu-2023"
HEADER = "submit,vc,gpus,duration"
CLEAN = f"{HEADER},borrow\n0,vision,2,90,true\n600,speech,1,3600,false\n"
POD_HEADER = (
    "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,deletion_time,scheduled_time"
)


def parse(data):
    return parse_trace(data, CLUSTER)


def test_every_column_reaches_the_job():
    [job] = parse(
        "submit,name,user,vc,class,tasks,gpus,cpus,memory_mib,sku,duration,max_runtime,borrow,backfill,priority\n"
        "5m,<b>,ann,vision,prod,2,4,8,512,A100,1h30m,12:00:00,yes,no,90\n"
    ).jobs
    spec, [role] = job.spec, job.spec.roles
    assert (job.submit_seconds, job.run_seconds, job.user, spec.name, spec.vc) == (
        0,
        5400,
        "ann",
        "<b>",
        "vision",
    )
    assert (role.instances, role.gpus, role.cpus, role.memory_mib, role.sku) == (2, 4, 8, 512, "A100")
    assert (spec.priority_class, spec.max_runtime_seconds, spec.priority) == ("prod", 43200, 90)
    assert (spec.borrow, spec.backfill) == (True, False)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(";90;", ";90,0;"),
        CLEAN.upper(),
        CLEAN.replace(",", " , "),
        "Jobs of March,,,,\n\n" + CLEAN.replace("\n", ",\n,,,,\n"),
        CLEAN.replace("vision", '"vision"').replace(",2,", ",2.0,").replace("3600", "1h"),
        CLEAN.replace("\n0,", "\n2025-03-31 23:55:00,").replace("\n600,", "\n2025-04-01T02:05:00+02:00,"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert parse(saved) == parse(CLEAN)


def test_jobs_are_put_in_order_and_unread_columns_are_named():
    trace = parse(f"{HEADER},comment\n70,vision,1,5,x\n10,speech,1,5,y\n")
    assert [(job.submit_seconds, job.spec.vc) for job in trace.jobs] == [(0, "speech"), (60, "vision")]
    assert trace.notes == ("These columns are not read: comment.",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "The file is empty."),
        ("a,b\n1,2\n", "Line 1: No header was found."),
        (f"{HEADER}\n", "Line 1: The trace has no jobs."),
        ("submit,vc,gpu,duration\n", "Line 1: gpu: Unknown column. Did you mean gpus?"),
        ("submit,vc,gpus\n", "Line 1: duration: This column is missing."),
        (f"{HEADER},VC\n", "Line 1: vc: This column is given twice."),
        (
            f"{HEADER}\n\n0,visoin,1,5\n",
            "Line 3: vc: Found 'visoin'. There is no such VC. Did you mean vision?",
        ),
        (f"{HEADER}\n0,vision,0.5,5\n", "Line 2: gpus: Found '0.5'. Write a whole number"),
        (f"{HEADER}\n0,vision,1,-5\n", "Line 2: duration: Found '-5'. Write a number that is not negative"),
        (f"{HEADER}\n0,vision,1,3.600\n", "Line 2: duration: Found '3.600'. This could have thousands"),
        (f"{HEADER}\n0,vision,1,12:30\n", "Line 2: duration: Found '12:30'. This could be hours or minutes"),
        (f"{HEADER}\n0,vision,,5\n", "Line 2: gpus: This cell must not be empty."),
        (f"{HEADER}\n0,vision,1,3,600\n", "Line 2: The row has 5 cells, and the header 4."),
        (f"{HEADER}\n0,vision,1\n", "Line 2: The row has 3 cells, and the header 4."),
        (f'{HEADER}\n0,"vision,1,5\n1,vision,1,5\n', "Line 2: This row is not valid CSV"),
        (
            f"{HEADER}\n01/02/2025,vision,1,5\n",
            "Line 2: submit: Found '01/02/2025'. Write a date with the year",
        ),
        (f"{HEADER}\n0,vision,1,5\n2025-01-02,vision,1,5\n", "Line 3: submit: Give either dates or seconds"),
        (f"{HEADER}\n45730.4,vision,1,5\n", "Line 1: submit: These could be a spreadsheet's day numbers"),
        (f"{HEADER},name\n0,vision,1,5,\x1b[2J\n", "Line 2: The text contains a control character"),
        (f"{POD_HEADER}\np,1000,1,1,1000,,LS,0,5,9\n", "Line 2: deletion_time: The pod is deleted before"),
        ("name,cpu_milli,memory_mib,num_gpu\np,1,1,1\n", "Line 1: This pod list cannot be replayed"),
    ],
)
def test_a_fault_is_named_with_its_line_and_column(text, expected, problems_of):
    [problem] = problems_of(parse, text)
    assert str(problem).startswith(expected)


@pytest.mark.parametrize(("limit", "expected"), [("MAX_JOBS", "1 rows"), ("MAX_TASKS", "1 tasks")])
def test_a_trace_past_a_limit_is_refused(limit, expected, monkeypatch, problems_of):
    monkeypatch.setattr(trace_format, limit, 1)
    [problem] = problems_of(parse, CLEAN)
    assert problem.line == 3 and f"limit of {expected}" in problem.message


def test_pods_keep_their_share_of_a_gpu_and_the_notes_say_what_changed():
    trace = parse(
        f"{POD_HEADER}\nshared,3152,0,1,460,t4|P100,BE,10,100,40\npending,1000,1,1,1000,,LS,20,30,\n"
        "other,1000,64,2,1000,G2,LS,15,20,15\n"
    )
    shared, other = trace.jobs
    [role] = shared.spec.roles
    assert (role.gpus, role.cpus, str(role.constraints[0])) == (1, 4, "sku in [T4]")
    assert (shared.spec.priority_class, shared.run_seconds, other.submit_seconds) == ("oppo", 60, 5)
    assert (role.gpu_share, other.spec.roles[0].gpu_share, other.spec.roles[0].constraints) == (460, None, ())
    assert [note[:6] for note in trace.notes] == ["Teams ", *["1 pods"] * 3]


@pytest.mark.skipif(not PODS.exists(), reason="The public corpus is not here.")
@pytest.mark.parametrize("name", ["default", "gpuspec33"])
def test_alibabas_pod_list_is_read_as_it_is(name):
    trace = parse((PODS / f"openb_pod_list_{name}.csv").read_bytes())
    assert len(trace.jobs) == 8152 - 897
    assert {job.spec.vc for job in trace.jobs} == CLUSTER.quotas.keys()
