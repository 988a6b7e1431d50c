"""The hardware and quotas as a HiveD file, out and in. An import shows what it changes before it does."""

from dataclasses import replace

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from portal.admin.review import ReviewedForm
from portal.devices.documents import as_form_error, document_field
from scheduler.core.hardware import Hardware, Quota
from scheduler.core.phrases import some_of
from scheduler.formats.cluster import ClusterFile, parse_cluster, write_cluster
from scheduler.formats.errors import FormatError
from scheduler.formats.text import decode
from scheduler.services import hardware, node_devices, previews, setup

_MAX_BYTES = 2 * 2**20  # it is sent again, form-encoded, within the limit on a request


class ImportForm(ReviewedForm):
    is_always_reviewed = True
    use_required_attribute = False  # a file serves as well
    text = document_field("Or its text", error_messages={"required": "Choose a file, or paste its text."})

    def clean_text(self) -> str:
        try:
            text = decode(self.cleaned_data["text"], _MAX_BYTES)
            self.file = parse_cluster(text)
        except FormatError as error:
            raise as_form_error(error) from None
        return text.replace("\r\n", "\n")

    def preview(self) -> previews.Impact:
        return preview_import(self.file)

    def save(self) -> None:
        hardware.import_file(self.file)


@require_safe
def export_file(request: HttpRequest) -> HttpResponse:
    current = setup.current_setup()
    text = write_cluster(ClusterFile(current.hardware, dict(current.quotas), node_devices.declared() or None))
    headers = {"Content-Disposition": 'attachment; filename="cluster.yaml"'}
    return HttpResponse(text, "application/yaml; charset=utf-8", headers=headers)


def import_file(request: HttpRequest) -> HttpResponse:
    given = request.POST.copy() if request.method == "POST" else None
    if given is not None and (upload := request.FILES.get("file")):
        try:
            given["text"] = decode(upload.read(_MAX_BYTES + 1), _MAX_BYTES)
        except FormatError as error:
            messages.error(request, f"{upload.name}: {error.problems[0]}")
            return render(request, "hardware/import.html", {"form": ImportForm(initial=given.dict())})
    form = ImportForm(given)
    if form.submit():
        messages.success(request, "The file's hardware and quotas apply from now on.")
        return redirect("hardware:overview")
    return render(
        request, "hardware/import.html", {"form": form, "changes": form.review and changes_by(form.file)}
    )


def preview_import(file: ClusterFile) -> previews.Impact:
    hardware.check_import(file)
    return previews.impact_of(replace(setup.current_setup(), hardware=file.hardware, quotas=file.quotas))


def changes_by(file: ClusterFile) -> list[str]:
    current, changes = setup.current_setup(), []
    old, new = set(current.hardware.node_names), set(file.hardware.node_names)
    if added := sorted(new - old):
        changes.append(f"New nodes: {some_of(added)}.")
    if dropped := sorted(old - new):
        changes.append(f"No longer in the cluster: {some_of(dropped)}.")
    if old == new and file.hardware != current.hardware:
        changes.append("The same nodes get other cells or SKUs.")
    if file.devices is not None:
        before, after = node_devices.declared(), file.devices
        if changed := sorted(node for node in new if before.get(node) != after.get(node)):
            changes.append(f"Other devices or traits: {some_of(changed)}.")
    for vc in sorted({*current.quotas, *file.quotas}):
        was, now = current.quotas.get(vc, Quota()), file.quotas.get(vc, Quota())
        if vc not in current.quotas:
            changes.append(f"New VC {vc} owns {_owned(now, file.hardware)}.")
        elif was != now:
            changes.append(
                f"VC {vc} owns {_owned(now, file.hardware)}, instead of {_owned(was, current.hardware)}."
            )
    return changes


def _owned(quota: Quota, hardware: Hardware) -> str:
    return " and ".join(f"{count} {sku}" for sku, count in quota.leaves_by_sku(hardware).items()) or "nothing"
