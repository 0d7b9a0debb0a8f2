"""The Kafka door: scans come in from one topic, and results go out on another."""
