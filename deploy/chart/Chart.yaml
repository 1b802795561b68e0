apiVersion: v2
name: verticalsizer
description: Sizes pods in place, inside their QoS class and their quota.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
