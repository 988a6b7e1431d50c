"""Our own samples as editors, spreadsheets and word processors leave them."""

import textwrap
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

from portal.cli.main import roost
from scheduler.formats.cluster import parse_cluster
from scheduler.formats.dates import parse_time
from scheduler.formats.device_profiles import parse_profile
from scheduler.formats.job import parse_job
from scheduler.formats.market_items import read_items
from scheduler.formats.numbers import parse_number, parse_whole_number
from scheduler.formats.pack_lists import parse_nodes, parse_tasks
from scheduler.formats.pasted import is_one_line, tidy
from scheduler.formats.quantities import parse_size_mib
from scheduler.formats.roster import parse_roster
from scheduler.formats.trace import parse_trace
from scheduler.formats.yaml_nodes import Map, written_nodes
from scheduler.formats.yaml_reader import read_yaml

SAMPLES = Path(__file__).parents[1] / "fuzz" / "samples"
CLUSTER = parse_cluster((SAMPLES.parents[1] / "devices" / "cluster.yaml").read_bytes())
READERS = {
    "job-openpai.yaml": lambda data: parse_job(data).spec,
    "job-roost.yaml": lambda data: parse_job(data).spec,
    "cluster-hived.yaml": parse_cluster,
    "profile.json": parse_profile,
    "market.json": read_items,
    "nodes.csv": parse_nodes,
    "tasks.csv": parse_tasks,
    "trace.csv": lambda data: parse_trace(data, CLUSTER),
    "users.csv": parse_roster,
}


def sample(name):
    return (SAMPLES / name).read_text()


def read_changed(name, old, new):
    assert old in sample(name)
    return READERS[name](sample(name).replace(old, new, 1).encode())


def full_width(text):
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


@pytest.mark.parametrize("name", READERS)
def test_encodings_and_line_ends_change_nothing(name):
    text, read = sample(name), READERS[name]
    for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"):
        assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text.encode())


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("cluster-hived.yaml", "54Gi", "55296Mi"),
        ("cluster-hived.yaml", "cpu: 500m", "cpu: 0.5"),
        ("cluster-hived.yaml", "CPU: {cpu: 1,", "CPU: {<<: *sku, gpu: 0, cpu: 1,"),
        ("job-roost.yaml", "10Gi", "10240Mi"),
        ("job-roost.yaml", "10Gi", "10 GB"),
        ("job-roost.yaml", "0.25", "25%"),
        ("job-roost.yaml", "12:00:00", "0.5 Days"),
        ("job-roost.yaml", "priority: 70", "priority:\t70"),
        ("profile.json", 'NIC": 2', 'NIC": 2.0'),
        ("market.json", '"type": "data"', '"type": " Data "'),
        ("nodes.csv", "64000", full_width("64000")),
        ("nodes.csv", "262144", "262\u202f144"),
        ("nodes.csv", "262144", '"262,144.00"'),
        ("nodes.csv", "memory_mib", "Memory (MiB)"),
        ("nodes.csv", "n1", "\u200bn1\xa0"),
        ("trace.csv", "2031-03-01 08:00:00", "01.03.2031 8:00"),
        ("trace.csv", "2031-03-01 08:00:00", '"Mar 1, 2031 8:00 AM"'),
        ("trace.csv", "vision", full_width("Vision")),
        ("users.csv", "2031-03-01", "2031\u201103\u201101"),
        ("users.csv", "2031-03-01", "1st March 2031"),
        ("users.csv", "default, vision", "default\uff0c vision"),
    ],
)
def test_another_spelling_gives_the_same_result(name, old, new):
    assert read_changed(name, old, new) == READERS[name](sample(name).encode())


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"PK\x03\x04\x14\0", None, "Save it as CSV"),
        ("\ufeffusername\nann\n".encode() + b"\xe9\n", 3, "not valid UTF-8"),
        ("username\nann\nbo".encode("utf-16")[:-1], 3, "not valid UTF-16"),
    ],
)
def test_what_is_not_unicode_text_is_named(data, line, cause, problems_of):
    (problem,) = problems_of(parse_roster, data)
    assert problem.line == line and cause in problem.message


def test_a_table_from_markdown_is_read():
    table = "```\n| sn | cpu_milli | memory_mib | gpu |\n|---|---:|---|---|\n| n1 | 1 | 2 | 3 |\n```\n"
    assert parse_nodes(table.encode()) == [("n1", 1, 2, 3, "")]


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "cause"),
    [
        ("cluster-hived.yaml", "54Gi", "54GB", 4, "54Gi for powers of 1024, or 54G for powers of 1000"),
        ("cluster-hived.yaml", "54Gi", "54 GiB", 4, "quantity: 54Gi."),
        ("cluster-hived.yaml", "PAIR: {", "PAIRS: {", 8, "Did you mean PAIRS?"),
        ("job-openpai.yaml", "memoryMB: 8192", "memoryMB: 8Gi", 26, "Write 8192."),
        ("job-openpai.yaml", "instances: 2", "instances: 1,000", 20, "Write 1000."),
        ("job-openpai.yaml", "name: demo", "name: \u201cdemo\u201d", 2, "LEFT DOUBLE QUOTATION MARK"),
        ("job-openpai.yaml", "name: demo", "name\u200b: demo", 2, "ZERO WIDTH SPACE"),
        ("job-openpai.yaml", "name: demo", "name\uff1ademo", 2, "FULLWIDTH COLON"),
        (
            "job-openpai.yaml",
            'version: "1.0"',
            "version: a \u2013 b: c",
            4,
            "quote text that has ': '",
        ),
        ("job-openpai.yaml", "python:3.12", "python:3.12\u200b", 9, "ZERO WIDTH SPACE"),
        ("job-openpai.yaml", "defaults:", "\xa0\xa0defaults:", 35, "indented with NO-BREAK SPACE"),
        ("job-openpai.yaml", "virtualCluster", "vc", 35, "Did you mean defaults.virtualCluster?"),
        ("job-openpai.yaml", "gangAllocation", "borrow", 37, "Did you mean extras.roost.borrow?"),
        ("job-openpai.yaml", "jobPriorityClass", "job_priority_class", 41, "Did you mean jobPriorityClass?"),
        ("job-openpai.yaml", "plugin: tensorboard", "plugin: tensorbord", 45, "Did you mean tensorboard?"),
        ("profile.json", '  "uuid"', '  // ours\n  "uuid"', 5, "Remove the comment"),
        ("profile.json", "resources:FPGA", "resource:FPGA", 6, "Did you mean resources:FPGA?"),
        ("profile.json", "[{", "// ours\n[{", 3, "Remove the comment on line 1"),
        ("market.json", '"type": "data"', '"type": "dtaa"', None, "Did you mean data?"),
        ("users.csv", "2031-03-01", "47908", 2, "spreadsheet's day number"),
        ("market.json", "dataUrl", "data_url", None, "Did you mean dataUrl?"),
        ("nodes.csv", "0,\n", "0,\nTotal,96000,393216,8,\n", 4, "row of totals"),
        ("nodes.csv", "262144", "262.144", 2, "thousands or decimals"),
        ("trace.csv", "2031-03-01 08:00:00", "3/1/2031 8:00", 2, "could be 2031-01-03 or 2031-03-01"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_line(name, old, new, line, cause, problems_of):
    problems = problems_of(read_changed, name, old, new)
    assert any(each.line == line and cause in each.message for each in problems), problems


_OWN_NAMES = {"lr", "model", "depth", "sizes", "token", "db", "password", "tcp", "path", "default", "vision"}


@pytest.mark.parametrize(
    "name", ["job-openpai.yaml", "cluster-hived.yaml", "profile.json", "groups-map.yaml"]
)
def test_every_misspelt_key_gets_a_suggestion(name, job_text, problems_of):
    text, read = sample(name), READERS.get(name, parse_job)
    if name not in READERS:
        text = job_text("extras:\n roost:\n  taskRoles:\n   worker:\n" + textwrap.indent(text, "    "))
    maps = [node for node in written_nodes(read_yaml(text)) if isinstance(node, Map) and not node.origin]
    keys = [entry.key for node in maps for entry in node.written.values()]
    for key in (key for key in keys if key.text not in {*_OWN_NAMES, "<<"} and not key.text.isupper()):
        second = text.index(key.text, key.start) + 1
        problems = problems_of(read, text[: second + 1] + text[second:])
        assert any("Did you mean" in each.message for each in problems), (key.text, problems)


def test_commands_stay_as_typed_and_the_check_names_what_a_shell_would_misread(job_text, tmp_path):
    command = "train \u2013lr 1 --name \u201cx\u201d"
    assert parse_job(job_text(command=command)).spec.roles[0].script == command
    (file := tmp_path / "job.yaml").write_text(job_text(command=command))
    result = CliRunner().invoke(roost, ["check", str(file)])
    assert result.exit_code == 0
    assert "EN DASH (U+2013), LEFT DOUBLE QUOTATION MARK (U+201C)" in result.output
    assert parse_job(job_text(command="echo it\u2019s done \u2013 at last")).pasted_characters() == []


def test_an_option_copied_from_a_document_is_not_taken_for_the_command():
    result = CliRunner().invoke(roost, ["run", "\u2013gpus", "1", "--", "ls"])
    assert result.exit_code == 2 and "typographic dash" in result.output


def test_numbers_sizes_and_times():
    grouped = ("1 234,5", "1.234,5", "1,234.5", "1'234.5")
    assert {parse_number(text) for text in grouped} == {Fraction("1234.5")}
    assert [parse_whole_number(text) for text in ("1,000", "1.000.000", "\u22121", "4.0")] == [
        1000,
        10**6,
        -1,
        4,
    ]
    assert {parse_size_mib(text) for text in ("8 GB", "8g", "8Gi", "8192Mi", "8,192 MB", "8,0 GiB")} == {8192}
    assert parse_time("2031/3/1 2:05 pm") == datetime(2031, 3, 1, 14, 5, tzinfo=UTC)


@pytest.mark.parametrize("text", ["1.000", "1,5", "10\xb3", "1,00,0", "1 2", "--1"])
def test_a_doubtful_whole_number_is_refused(text):
    with pytest.raises(ValueError, match="whole number"):
        parse_whole_number(text)


def test_prose_keeps_its_punctuation_and_joiners():
    prose = "Zo\xeb\u2019s run \u2013 8 \u33a1 \U0001f469\u200d\U0001f52c"
    assert tidy(f"\u200b{prose}\xa0".replace("\xeb", "e\u0308")) == prose
    assert is_one_line(f"{prose}\xa0\u0645\u06cc\u200c\u0631\u0648\u0645")
    assert not any(is_one_line(f"a{each}b") for each in "\n\r\t\0\x1b\x85\u2028\u202e\ud800")
