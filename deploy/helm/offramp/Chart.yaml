apiVersion: v2
name: offramp
description: Object detection within a budget, on edge machines and in an autoscaled pool
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.26.0-0"
