"""For a database of release 0.1.0 that was put back by other means than `restore`.

It has no checkpoints and looks like one that was upgraded in place, so the workers would go on
from the commits that 0.1.0 left.
"""

from kafka import errors

from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import ConflictError, UnavailableError
from varisource_services.kafka import topics
from varisource_services.kafka.clients import admin_of


def disown_old_commits(kafka: KafkaSettings) -> None:
    """They keep their offsets, but no longer name the topic."""
    try:
        with admin_of(kafka) as admin:
            topic = topics.describe(admin, kafka.scans_topic)
            commits = admin.list_group_offsets(kafka.group)[kafka.group]
            old = {p: c._replace(metadata="") for p, c in commits.items() if topic.is_named_by(c)}
            for answer in admin.alter_group_offsets(kafka.group, old).values():
                if answer in (errors.UnknownMemberIdError, errors.RebalanceInProgressError):
                    raise ConflictError(
                        f"Workers of the group {kafka.group} are running. Stop them all, and try "
                        "again."
                    )
                if answer is not errors.NoError:
                    raise answer()
    except errors.KafkaError as error:
        raise UnavailableError(f"Kafka at {kafka.bootstrap} is unavailable: {error}.") from error
