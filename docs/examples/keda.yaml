# Scales the Deployment "worker" by the backlog of the queue "jobs", through the SQS API.
# It expects the chart's release "bobbin" in the namespace "default", with a read-only
# key "keda". docs/install.md has the steps.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: bobbin
spec:
  secretTargetRef:
    - {parameter: awsAccessKeyID, name: bobbin-keda, key: id}
    - {parameter: awsSecretAccessKey, name: bobbin-keda, key: secret}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 5
  triggers:
    - type: aws-sqs-queue
      authenticationRef: {name: bobbin}
      metadata:
        awsEndpoint: http://bobbin.default.svc:9324
        awsRegion: us-east-1
        queueURL: http://bobbin.default.svc:9324/000000000000/jobs
        # One worker for each 10 messages that are visible, in flight or failed.
        queueLength: "10"
