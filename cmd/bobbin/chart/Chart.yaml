apiVersion: v2
name: bobbin
description: A message queue that speaks its own API, Amazon SQS and SNS, and Zaqar
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
