apiVersion: v2
name: varisource
description: Find, chart and serve the sources of part-to-part variation in scans
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
