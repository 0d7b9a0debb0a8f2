"""The running system: store, ingest, trainer, API and command line."""
