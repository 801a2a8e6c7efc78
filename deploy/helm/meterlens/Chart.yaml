apiVersion: v2
name: meterlens
description: Smart-meter analytics that a utility runs itself, on your PostgreSQL and Redis
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
