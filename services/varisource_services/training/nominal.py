"""Giving a stream the mesh that its trainings register and compare parts to."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

from varisource.errors import ReadError
from varisource.readers import read_mesh
from varisource_schemas.views import Cloud
from varisource_services.errors import ConflictError, ServiceError
from varisource_services.store import audit, streams
from varisource_services.store.streams import MeshFile
from varisource_services.streams import edits
from varisource_services.streams.edits import Editor
from varisource_services.streams.stream_setup import restart_first_model


def set_nominal(editor: Editor, name: str, file: MeshFile | None) -> None:
    """Models that exist keep the reference that they have."""
    if file:
        as_mesh(file)
    with editor.changing(name, edits.Subject("nominal.changed")) as (connection, stream):
        if file and stream.settings.kind != "surface":
            raise ConflictError(f"Stream {name!r} takes profiles, which have no nominal mesh.")
        if streams.nominal_of(connection, stream.id) == file:
            return
        streams.replace_nominal(connection, stream.id, file)
        digest = hashlib.sha256(file.content).hexdigest() if file else None
        audit.record(connection, editor.actor, "nominal.changed", name, sha256=digest)
        restart_first_model(connection, stream, stream.settings)


def as_mesh(file: MeshFile) -> Cloud:
    with TemporaryDirectory(prefix="varisource-nominal-") as folder:
        path = Path(folder, f"nominal.{file.format}")
        path.write_bytes(file.content)
        try:
            return read_mesh(path)
        except ReadError as error:
            raise ServiceError(str(error).replace(str(path), path.name)) from None
