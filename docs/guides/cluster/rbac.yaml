# The least that hostctl and DevPod need in the workspaces' namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bulkhead
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete] # `kubectl delete` lists and watches until the pod has gone.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
