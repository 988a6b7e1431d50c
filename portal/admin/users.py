from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from portal.admin.user_forms import NewUserForm, PasswordResetForm, UserForm
from portal.forms import page_of, posted, refusals_reported, refusals_shown_on, search_text
from portal.pages.access import viewer
from scheduler.models import Job, User, VirtualCluster
from scheduler.models.accounts import DEFAULT_GROUP
from scheduler.services import accounts
from scheduler.services.offboarding import jobs_left
from scheduler.services.terms import last_day_of


def user_list(request: HttpRequest) -> HttpResponse:
    text = search_text(request)
    found = User.objects.filter(Q(username__icontains=text) | Q(email__icontains=text))
    page = page_of(request, found.prefetch_related("groups__vcs"))
    rows = [(user, any(group.is_admin for group in user.groups.all()), _vc_names(user)) for user in page]
    return render(request, "admin/users.html", {"page": page, "rows": rows, "search": text})


def create_user(request: HttpRequest) -> HttpResponse:
    form = NewUserForm(posted(request), initial={"vcs": [DEFAULT_GROUP]})
    if form.is_valid():
        with refusals_shown_on(form):
            user = accounts.create_user(**form.cleaned_data)
            accounts.update_user(user, vcs=form.cleaned_data["vcs"])  # in case `default` was unticked
            messages.success(request, f"User {user} is created.")
            return redirect("admin:users" if user.has_usable_password() else "people:invitations")
    return render(request, "admin/user_new.html", {"form": form})


def edit_user(request: HttpRequest, pk: str) -> HttpResponse:
    account = get_object_or_404(User, pk=pk)
    form = UserForm(posted(request), initial=_settings_of(account))
    if form.is_valid():
        with refusals_shown_on(form):
            # Only what has changed, or a right that another group lends would be given for good.
            accounts.update_user(account, **{name: form.cleaned_data[name] for name in form.changed_data})
            messages.success(request, f"User {account} is saved.")
            has_resigned = account == viewer(request) and not form.cleaned_data["is_admin"]
            return redirect("home" if has_resigned else "admin:users")
    return _user_page(request, account, form, PasswordResetForm())


@require_POST
def reset_password(request: HttpRequest, pk: str) -> HttpResponse:
    account = get_object_or_404(User, pk=pk)
    form = PasswordResetForm(request.POST)
    if not form.is_valid():
        return _user_page(request, account, UserForm(initial=_settings_of(account)), form)
    accounts.change_password(account, form.cleaned_data["password"])
    if account == viewer(request):
        update_session_auth_hash(request, account)
    messages.success(request, f"{account} has a new password.")
    return redirect("admin:user", pk)


@require_POST
def deactivate(request: HttpRequest, pk: str) -> HttpResponse:
    account = get_object_or_404(User, pk=pk)
    with refusals_reported(request):
        accounts.update_user(account, is_active=False)
        messages.success(request, f"{account} can no longer sign in, and their tokens are revoked.")
        if jobs_left(account).exists():
            return redirect("admin:user-jobs", pk)
    return redirect("admin:user", pk)


@require_POST
def activate(request: HttpRequest, pk: str) -> HttpResponse:
    account = get_object_or_404(User, pk=pk)
    accounts.update_user(account, is_active=True)
    messages.success(request, f"{account} can sign in again.")
    return redirect("admin:user", pk)


def _user_page(
    request: HttpRequest, account: User, form: UserForm, password_form: PasswordResetForm
) -> HttpResponse:
    context = {
        "account": account,
        "form": form,
        "terms": [(term, last_day_of(term.ends_at)) for term in account.terms.select_related("group")],
        "password_form": password_form,
        "unfinished_jobs": Job.objects.filter(owner=account).unfinished().count(),
    }
    return render(request, "admin/user.html", context)


def _settings_of(user: User) -> dict[str, object]:
    joined = VirtualCluster.objects.filter(name__in=user.groups.values("name"))
    return {"email": user.email, "is_admin": user.is_admin, "vcs": [vc.name for vc in joined]}


def _vc_names(user: User) -> list[str]:
    return sorted({vc.name for group in user.groups.all() for vc in group.vcs.all()})
