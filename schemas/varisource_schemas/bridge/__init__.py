"""`varisource bridge`: scans from MQTT or OPC UA go to the service, and verdicts come back."""
