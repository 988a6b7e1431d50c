from portal.api.base import JOB, Routes
from portal.devices.inventory_api import AllDevices, DevicesOfNode, SkuGpu
from portal.devices.profile_api import OneProfile, Profiles
from portal.devices.request_api import AcceleratorRequests

ROUTES: Routes = {
    "/device-profiles": Profiles,
    "/device-profiles/{profile}": OneProfile,
    "/devices": AllDevices,
    "/nodes/{node}/devices": DevicesOfNode,
    "/cluster/sku-types/{sku}": SkuGpu,
    JOB + "/accelerator-requests": AcceleratorRequests,
}
