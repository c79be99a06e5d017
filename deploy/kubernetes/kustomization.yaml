# docs/deployment.md gives the commands that make the two secrets that these need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: waypost
resources: [redis.yaml, training.yaml, inference.yaml, planner.yaml, worker.yaml]
images:
  - {name: waypost, newName: waypost, newTag: 0.1.0} # Set newName to your registry's.
patches:
  - {path: pod.patch.yaml, target: {kind: Deployment}}
  - {path: service.patch.yaml, target: {kind: Deployment, name: training|inference|planner}}
