# Nothing reaches a workspace, and a workspace reaches only the cluster's DNS and the internet's web ports.
# hostctl goes through the API server, so it needs no rule.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bulkhead
spec:
  podSelector:
    matchLabels:
      devpod.sh/created: "true"
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            # These are the private networks, and the link-local one on which clouds serve a node's logins.
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - { protocol: TCP, port: 80 }
        - { protocol: TCP, port: 443 }
