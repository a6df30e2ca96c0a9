apiVersion: v2
name: kube-ripple
description: Change a ConfigMap, a Secret or an image once, and everything in the cluster that depends on it follows.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.29.0-0'
