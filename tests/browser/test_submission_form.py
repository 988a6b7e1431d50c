import pytest
from playwright.sync_api import expect

from roost.folders import entries_of
from tests.support.job_files import job_file

USER = "former"


@pytest.fixture(scope="module")
def server(demo):
    demo.add_user(USER, vcs=["default", "vision"])
    return demo


@pytest.fixture
def form(server, page):
    server.sign_in(page, USER)
    page.goto(f"{server.url}/submit/")
    return page


def field(form, label):
    return form.get_by_label(label, exact=True)


def press(form, button):
    form.get_by_role("button", name=button).click()
    expect(form.locator("#submission")).not_to_have_attribute("aria-busy", "true")


def expect_amounts(form, *amounts):
    for label, amount in zip(("GPUs", "CPUs", "Memory (MiB)"), amounts, strict=True):
        expect(field(form, label)).to_have_value(str(amount))


def import_file(form, data, name):
    with form.expect_file_chooser() as chooser:
        form.get_by_role("button", name="Import").click()
    chooser.value.set_files({"name": "job.yaml", "mimeType": "text/yaml", "buffer": data})
    expect(field(form, "Job name")).to_have_value(name)


def export(form):
    with form.expect_download() as download:
        press(form, "Export")
    return download.value.suggested_filename, download.value.path().read_bytes().decode()


def test_amounts_follow_sku_and_count_until_overridden(form):
    field(form, "SKU count").fill("")
    field(form, "SKU count").press_sequentially("2")
    expect_amounts(form, 2, 8, 32768)
    expect(form.locator("[data-summary]")).to_contain_text("32 GiB")
    field(form, "CPUs").fill("3")
    field(form, "Virtual cluster").select_option("vision")
    field(form, "SKU").select_option("T4")
    expect_amounts(form, 2, 3, 16384)
    press(form, "Reset to SKU")
    expect_amounts(form, 2, 4, 16384)

    field(form, "Virtual cluster").select_option("default")
    expect(field(form, "SKU")).to_have_value("V100")
    expect_amounts(form, 2, 8, 32768)
    field(form, "Priority class").select_option("oppo")
    expect(field(form, "SKU")).to_contain_text("T4")


def test_an_imported_file_keeps_its_own_values(form):
    text = "# As saved on Windows\n" + job_file("from-windows", "cat <<END\n  é\nEND\n", gpus=2, vc="vision")
    text = text.replace("\n", "\r\n")
    import_file(form, text.encode("utf-16"), "from-windows")
    press(form, "YAML")
    press(form, "Form")
    assert export(form) == ("from-windows.yaml", text)
    field(form, "Virtual cluster").select_option("default")
    assert export(form)[1] == text.replace("vision", "default")

    import_file(form, job_file("on-t4", vc="vision", sku="T4").encode(), "on-t4")
    field(form, "Virtual cluster").select_option("default")
    expect(field(form, "SKU").locator("option:checked")).to_have_text("T4 (not available here)")
    expect_amounts(form, 1, 1, 512)


def test_errors_lead_to_their_field_or_line(form):
    field(form, "Image").fill("python:3.12")
    field(form, "Command").fill("true")
    form.get_by_text("Advanced job options").click()
    field(form, "Time limit").fill("soon")
    form.get_by_text("Advanced job options").click()
    press(form, "Submit job")
    expect(field(form, "Time limit")).to_be_focused()
    expect(form.locator("#id_max_runtime_error")).to_be_visible()

    field(form, "Time limit").fill("1h")
    press(form, "YAML")
    field(form, "Job file").fill(field(form, "Job file").input_value() + "colour: blue\n")
    press(form, "Form")
    press(form, "Submit job")
    press(form, "of the YAML")
    expect(field(form, "Job file")).to_be_focused()
    selected = field(form, "Job file").evaluate("e => e.value.slice(e.selectionStart, e.selectionEnd)")
    assert selected == "colour: blue"
    expect(form.locator(".is-wrong")).to_have_count(1)


def test_input_survives_a_lost_connection_and_a_lost_session(server, form):
    field(form, "Image").fill("python:3.12")
    field(form, "Command").fill("true")
    form.context.set_offline(True)
    press(form, "Submit job")
    expect(form.locator("[data-failure]")).to_contain_text("cannot be reached")
    form.context.set_offline(False)
    form.context.clear_cookies()
    press(form, "Submit job")
    expect(form.locator("[data-failure]")).to_contain_text("signed out")
    server.sign_in(form.context.new_page(), USER)
    form.get_by_role("button", name="Submit job").click()
    expect(form.locator("[data-job-state]")).to_be_visible()


def test_a_double_click_makes_one_job_whose_clone_keeps_its_secret(server, form, tmp_path):
    secret, output = "made-up-s3cret-value", tmp_path / "output"
    field(form, "Job name").fill("twice")
    field(form, "Image").fill("python:3.12")
    field(form, "Command").fill(f"echo <% $parameters.version %> <% $secrets.token %> | tee -a {output}")
    for noun, name, value in (("parameter", "version", "3.10"), ("secret", "token", secret)):
        press(form, f"Add a {noun}")
        form.keyboard.insert_text(name)
        form.keyboard.press("Tab")
        form.keyboard.insert_text(value)
    form.get_by_role("button", name="Submit job").dblclick()
    form.wait_for_url(f"{server.url}/jobs/{USER}/twice/")
    expect(form.locator("[data-job-state]")).to_have_attribute("data-job-state", "SUCCEEDED")

    form.get_by_role("link", name="Clone").click()
    expect(form.get_by_placeholder("Kept from the original job")).to_be_empty()
    assert secret not in form.content() + export(form)[1]
    form.get_by_role("button", name="Submit job").click()
    expect(form.locator("[data-job-state]")).to_have_attribute("data-job-state", "SUCCEEDED")
    expect(form.locator("[data-log]")).to_contain_text("3.10 ***")
    assert secret not in form.content()
    assert output.read_text() == f"3.10 {secret}\n" * 2


def test_a_chosen_folder_leaves_out_what_the_command_would(server, form, tmp_path):
    rules = [
        "# a comment",
        "*.pt",
        "!keep.pt",
        "/top",
        "runs/",
        "a/**/deep",
        "logs/**",
        "v[0-9]?",
        r"\#x",
        "wandb",
    ]
    names = "train.py x.pt keep.pt top b/top runs/1 b/runs a/deep a/c/d/deep logs/1/2 v1a va1 #x é.py wandb/1"
    names += " b/local b/x.pt local big.bin .git/HEAD b/__pycache__/x.pyc env/pyvenv.cfg env/lib.py"
    files = dict.fromkeys(names.split(), "") | {
        ".gitignore": "\r\n".join(rules),
        "b/.gitignore": "local\n!x.pt",
        ".roostignore": "*.bin\n!wandb",
        "list": "#!/bin/sh\nfind . -type f -not -path './.roost/*'",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    expected = {f"./{entry.name}" for entry in entries_of(tmp_path)}

    form.locator("[data-folder]").set_input_files(tmp_path)
    expect(form.get_by_role("group", name="Your code")).to_contain_text(f"A copy of {len(expected)} files")
    field(form, "Command").fill("./list; echo end")
    form.get_by_role("button", name="Submit job").click()
    expect(log := form.locator("[data-log]")).to_contain_text("end")
    assert set(log.inner_text().split()) == expected | {"end"}
