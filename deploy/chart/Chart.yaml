apiVersion: v2
name: atoll
description: A control plane that keeps namespaces, baselines and applications in a fleet of Kubernetes clusters, or the agent of one member
type: application
version: 0.1.0
keywords: [federation, multi-cluster, namespaces]
