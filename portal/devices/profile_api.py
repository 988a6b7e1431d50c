"""Device profiles."""

from datetime import datetime

from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.admins import AdminView
from portal.api.base import Json
from portal.api.describing import Media, Named, describe
from portal.api.errors import refusals
from portal.api.lookups import find_by_name
from portal.devices import profiles
from scheduler.formats.device_profiles import dump_groups, parse_profile
from scheduler.models import User
from scheduler.models.devices import DeviceProfile
from scheduler.services import device_profiles
from scheduler.services.audit import log_action

_PROFILE = Named(
    "DeviceProfile",
    {
        "name": str,
        "uuid": str,
        "description": str,
        "groups": [{str: str}],
        "created_at": datetime,
        "virtualClusters": [str],
    },
)


class Profiles(AdminView):
    is_open_to_read = True

    @describe("List the device profiles, each with those of your VCs that can meet it", reply=[_PROFILE])
    def get(self, request: Request) -> Response:
        return Response(_described(list(DeviceProfile.objects.all()), self.user))

    @describe(
        "Create a device profile from Cyborg's JSON, or the same in YAML",
        body=Media("application/yaml", profiles.EXAMPLE),
        reply=_PROFILE,
        status=201,
        errors=["InvalidProtocolError", "ConflictDeviceProfileError"],
    )
    def post(self, request: Request) -> Response:
        with refusals(conflict="ConflictDeviceProfileError"):
            profile = device_profiles.create(parse_profile(request.body))
        summary, groups = f"Device profile {profile} is created.", dump_groups(profile.groups)
        log_action(self.user.username, "api", summary, {"groups": groups})
        return Response(_described([profile], self.user)[0], 201)


class OneProfile(AdminView):
    is_open_to_read = True

    @describe("Read a device profile", reply=_PROFILE, errors=["NoDeviceProfileError"])
    def get(self, request: Request, profile: str) -> Response:
        return Response(_described([_find_profile(profile)], self.user)[0])

    @describe("Delete a device profile. Submitted jobs keep their copy", errors=["NoDeviceProfileError"])
    def delete(self, request: Request, profile: str) -> Response:
        device_profiles.delete(_find_profile(profile))
        return Response({"message": f"Device profile {profile} is deleted."})


def _find_profile(name: str) -> DeviceProfile:
    return find_by_name(DeviceProfile.objects.all(), name, "device profile", "NoDeviceProfileError")


def _described(rows: list[DeviceProfile], user: User) -> list[Json]:
    vcs = device_profiles.vcs_meeting(rows, [vc.name for vc in user.usable_vcs()])
    return [
        {
            "name": row.name,
            "uuid": str(row.uuid),
            "description": row.description,
            "groups": dump_groups(row.groups),
            "created_at": row.created_at,
            "virtualClusters": vcs[row.name],
        }
        for row in rows
    ]
