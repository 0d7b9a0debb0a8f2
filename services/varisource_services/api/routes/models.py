from varisource_schemas.base import Page
from varisource_schemas.models import ModelVersion
from varisource_services.api.context import Paging, RowId, Service, StreamName
from varisource_services.api.downloads import Download
from varisource_services.api.guard import guarded_router
from varisource_services.store import models, streams

router = guarded_router("models")


@router.get("/streams/{stream}/models")
def list_models(service: Service, stream: StreamName, window: Paging) -> Page[ModelVersion]:
    with service.database.read() as connection:
        return models.page(connection, streams.get(connection, stream).id, window)


@router.get("/streams/{stream}/models/{model}")
def get_model(service: Service, stream: StreamName, model: RowId) -> ModelVersion:
    with service.database.read() as connection:
        return models.get(connection, streams.get(connection, stream).id, model)


@router.get("/streams/{stream}/models/{model}/file", responses=Download.RESPONSES)
def download_model(service: Service, stream: StreamName, model: RowId) -> Download:
    """The file that `varisource.load`, `varisource score` and `varisource report` take."""
    with service.database.read() as connection:
        version = models.get(connection, streams.get(connection, stream).id, model)
        return Download(models.read_file(connection, version.id), f"{stream}-{model}.safetensors")
