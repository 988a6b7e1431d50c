from html.parser import HTMLParser

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client


class Controls(HTMLParser):
    """The values that a browser would post from the page, with a browser's changes to line ends."""

    def __init__(self, html):
        super().__init__()
        self.values, self.options = {}, {}
        self._select = self._textarea = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name, value = attributes.get("name"), attributes.get("value") or ""
        if tag == "input" and name and attributes["type"] != "checkbox":
            self.values[name] = value.replace("\n", "")
        elif tag == "input" and "checked" in attributes and value:
            self.values.setdefault(name, []).append(value)
        elif tag == "input" and "checked" in attributes:
            self.values[name] = "on"
        elif tag == "select":
            self._select, self.options[name] = name, []
        elif tag == "option":
            self.options[self._select].append(value)
            if "selected" in attributes or self._select not in self.values:
                self.values[self._select] = value
        elif tag == "textarea":
            self._textarea = name

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] = data.removeprefix("\n").replace("\n", "\r\n")
            self._textarea = None


class FormPage:
    def __init__(self, user, url):
        self.client, self.url = Client(), url
        self.client.force_login(user)
        self._show(self.client.get(url))

    def fill(self, **values):
        """`roles_0_image` stands for the control `roles-0-image`."""
        names = {name.replace("-", "_"): name for name in self.values}
        self.values |= {names[name]: value for name, value in values.items()}
        return self

    def post(self, action, **more):
        return self.client.post(self.url, {**self.values, "action": action, **more})

    def act(self, action, **more):
        self._show(self.post(action, **more))
        return self

    def import_file(self, data):
        data = data.encode() if isinstance(data, str) else data
        return self.act("import", file=SimpleUploadedFile("job.yaml", data))

    def export(self):
        response = self.post("export")
        assert response["Content-Disposition"].startswith("attachment")
        return response.content.decode()

    def submit(self):
        from scheduler.models import Job

        self.act("submit")
        assert self.response.status_code == 302, self.problems
        _, _, owner, name, _ = self.response.url.split("/")
        return Job.objects.get(owner__username=owner, name=name)

    @property
    def problems(self):
        """Messages by the control or section that shows them, or by line."""
        found = {problem.line: problem.summary for problem in self.response.context["problems"]}
        if sheet := self.response.context["sheet"]:
            sections = (sheet.roles, sheet.parameters, sheet.secrets)
            found |= {section.name: " ".join(section.errors) for section in sections if section.errors}
            for form in (sheet.job, *(row.form for section in sections for row in section.rows)):
                found |= {field.html_name: " ".join(field.errors) for field in form if field.errors}
        return found

    def _show(self, response):
        self.response, self.html = response, response.content.decode()
        if self.html:
            controls = Controls(self.html)
            self.values, self.options = controls.values, controls.options


@pytest.fixture
def open_form(world):
    def open_form(user=None, clone_of=None, page="clone/"):
        url = f"/jobs/{clone_of.owner}/{clone_of.name}/{page}" if clone_of else "/submit/"
        return FormPage(user or world.alice, url)

    return open_form


@pytest.fixture
def form(open_form):
    """Alice's new form, with all that a first job needs."""
    return open_form().fill(roles_0_image="python:3.12", roles_0_commands="echo hello")
