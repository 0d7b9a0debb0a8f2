"""Sends a line's scans over Kafka or HTTP. `send` returns only once every one is safe."""

from varisource_schemas.channels import Channel
from varisource_schemas.client.errors import ClientError, DeliveryError, TooLargeError
from varisource_schemas.client.over_http import HttpSender
from varisource_schemas.client.over_kafka import KafkaSender
from varisource_schemas.kafka import KafkaSettings
from varisource_schemas.views import Cloud, DepthFrame, HeightMap, Intrinsics
from varisource_schemas.wire import OutgoingScan

__all__ = [
    "Channel",
    "ClientError",
    "Cloud",
    "DeliveryError",
    "DepthFrame",
    "HeightMap",
    "HttpSender",
    "Intrinsics",
    "KafkaSender",
    "KafkaSettings",
    "OutgoingScan",
    "TooLargeError",
]
