apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolbooth
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: toolbooth
