from portal.api.base import JOB, Routes
from portal.storage.job_api import JobStorages, OutputFile, OutputFolder
from portal.storage.storage_api import OneStorage, StorageCheck, Storages

ROUTES: Routes = {
    "/storages": Storages,
    "/storages/{storage}": OneStorage,
    "/storages/{storage}/check": StorageCheck,
    JOB + "/storages": JobStorages,
    JOB + "/output": OutputFolder,
    JOB + "/output/file": OutputFile,
}
