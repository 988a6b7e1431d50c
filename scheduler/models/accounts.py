from functools import cached_property
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.signals import m2m_changed
from django.dispatch import receiver
from django.utils import timezone

from scheduler.models.cluster import VirtualCluster
from scheduler.models.prepared import prepared

ADMIN_GROUP = "admingroup"
DEFAULT_GROUP = "default"


class Group(models.Model):
    """The only source of rights. Each VC has a group of the same name."""

    name = models.CharField(max_length=64, unique=True)
    description = models.CharField(max_length=200, blank=True)
    is_admin = models.BooleanField(default=False)
    vcs = models.ManyToManyField(VirtualCluster, blank=True, related_name="groups")
    external_name = models.CharField(max_length=255, blank=True)  # the group at the sign-in provider
    extension = models.JSONField(default=dict, blank=True)  # what OpenPAI clients keep beside its rights
    leads: "models.ManyToManyField[User, Any]" = models.ManyToManyField(
        "User", blank=True, related_name="led_groups"
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class UserManager(BaseUserManager["User"]):
    pass


class User(AbstractBaseUser):
    username = models.CharField(
        max_length=64,
        unique=True,
        validators=[
            RegexValidator(
                r"\A[A-Za-z0-9_][A-Za-z0-9_.-]*\Z",
                "Use only letters, digits, _, . and -, and do not begin with . or -.",
            )
        ],
    )
    email = models.EmailField(blank=True)
    is_active = models.BooleanField(default=True)
    extension = models.JSONField(default=dict, blank=True)  # OpenPAI clients keep settings here
    created_at = models.DateTimeField(default=timezone.now)
    ends_at = models.DateTimeField(null=True, blank=True)  # from then on, deactivated once in no group
    groups = models.ManyToManyField(Group, blank=True, related_name="members")

    USERNAME_FIELD = "username"
    objects = UserManager()

    class Meta:
        ordering = ["username"]

    def save(self, *args: Any, **kwargs: Any) -> None:
        # Here rather than in a service, so that Django's own `changepassword` revokes them too.
        has_new_password = self.pk and getattr(self, "_password", None) is not None
        super().save(*args, **kwargs)
        if has_new_password:
            self.tokens.filter(is_application=False).delete()

    @cached_property
    def is_admin(self) -> bool:
        return bool(_admin_groups_of(self.pk))

    def usable_vcs(self) -> models.QuerySet[VirtualCluster]:
        if self.is_admin:
            return VirtualCluster.objects.all()
        return vcs_of_member(self.pk).distinct()


def vcs_of_member(user_id: int) -> models.QuerySet[VirtualCluster]:
    """Each VC once for every group that gives it to the user."""
    return VirtualCluster.objects.filter(groups__members=user_id)


class Token(models.Model):
    """An API token, of which only a hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    label = models.CharField(max_length=100, blank=True)
    is_application = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-created_at"]


class NamedSecret(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="named_secrets")
    name = models.CharField(max_length=64)
    sealed = models.TextField()
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="one_secret_per_name")]


class Identity(models.Model):
    """Who a user is at an OpenID provider. Names and mail addresses change hands there; subjects do not."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)
    sealed_refresh_token = models.TextField(blank=True)
    checked_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_subject")]


class Term(models.Model):
    """Why a membership is not for good. It ends with its last term; one that never had any stays."""

    user = models.ForeignKey(User, models.CASCADE, related_name="terms")
    group = models.ForeignKey(Group, models.CASCADE, related_name="terms")
    is_from_provider = models.BooleanField(default=False)
    ends_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "group", "is_from_provider"], name="one_term_per_source")
        ]


class AccessRequest(models.Model):
    """Kept until a lead or an admin answers it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="access_requests")
    vc = models.ForeignKey(VirtualCluster, models.CASCADE, related_name="access_requests")
    note = models.CharField(max_length=500, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["user", "vc"], name="one_request_per_vc")]


class SignInTry(models.Model):
    """A password that was wrong, or is being checked. In the database, so that all processes count alike."""

    name_digest = models.CharField(max_length=64, db_index=True)  # people type passwords in the name field
    source = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)


@receiver(m2m_changed, sender=User.groups.through)
def _forget_memberships(instance: User | Group, action: str, pk_set: set[int] | None, **_: Any) -> None:
    """However a membership ends, its terms and roles go too, or they would cling to a later one."""
    if action not in ("post_remove", "post_clear"):
        return
    own, other = ("user", "group") if isinstance(instance, User) else ("group", "user")
    ended: dict[str, Any] = {own: instance} | ({} if pk_set is None else {f"{other}__in": pk_set})
    Term.objects.filter(**ended).delete()
    Group.leads.through.objects.filter(**ended).delete()
    prod = VirtualCluster.prod_users.through.objects.all()
    if isinstance(instance, User):
        groups = Group.objects.all() if pk_set is None else Group.objects.filter(pk__in=pk_set)
        prod.filter(user=instance, virtualcluster__name__in=groups.values("name")).delete()
    else:
        leaving = {} if pk_set is None else {"user__in": pk_set}
        prod.filter(virtualcluster__name=instance.name, **leaving).delete()


@prepared
def _admin_groups_of(user_id: int) -> models.QuerySet[Group, int]:
    return Group.objects.filter(members=user_id, is_admin=True).values_list("pk", flat=True)
