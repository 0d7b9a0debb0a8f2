"""The workbench: static pages that know the service through its REST API alone."""
