apiVersion: v2
name: sherd
description: A multithreaded key-value server that behaves like Redis
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
