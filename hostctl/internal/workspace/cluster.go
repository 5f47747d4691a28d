package workspace

import (
	"regexp"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Cluster says where on Kubernetes a workspace is. In a request, an empty field takes the provider's option.
type Cluster struct {
	Context      string `json:"context,omitempty"`
	Namespace    string `json:"namespace,omitempty"`
	StorageClass string `json:"storageClass,omitempty"`
}

var (
	namespaceName    = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	storageClassName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
)

func (c Cluster) check() error {
	const rule = "Use lower-case letters, digits and dashes, as `kubectl get %s` shows them."
	switch {
	case c.Namespace != "" && !namespaceName.MatchString(c.Namespace):
		return fault.New(fault.InvalidArgument, "--namespace cannot be %q", c.Namespace).Next(rule, "namespaces")
	case c.StorageClass != "" && !storageClassName.MatchString(c.StorageClass):
		return fault.New(fault.InvalidArgument, "--storage-class cannot be %q", c.StorageClass).Next(rule, "storageclasses")
	case program.Printable(c.Context) != c.Context || strings.TrimSpace(c.Context) != c.Context:
		return fault.New(fault.InvalidArgument, "--kube-context cannot be %q", c.Context).Next("Give a name that `kubectl config get-contexts` shows.")
	}
	return nil
}

// CheckUnused refuses a choice of cluster for a workspace that will not be on one.
func (c Cluster) CheckUnused() error {
	if c == (Cluster{}) {
		return nil
	}
	return fault.New(fault.InvalidArgument, "--kube-context, --namespace and --storage-class are for a workspace on Kubernetes").Next("Add --provider kubernetes.")
}

// ErrNotInPlace refuses Request.InPlace for a workspace on Kubernetes.
var ErrNotInPlace = fault.New(fault.Denied, "--in-place cannot be had on Kubernetes, where the pod gets a copy of the folder").
	Next("Leave it out to work on a clone.")
