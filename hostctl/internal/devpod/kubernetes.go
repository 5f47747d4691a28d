package devpod

// KubernetesProvider is DevPod's built-in provider for a cluster.
const KubernetesProvider = "kubernetes"

// Option is the value of one of a provider's options.
type Option struct{ Value string }

// KubernetesOptions are the options of the Kubernetes provider that hostctl reads. None is a secret.
// Each is nil where it is not set.
type KubernetesOptions struct {
	Config         *Option `json:"KUBERNETES_CONFIG"`
	Context        *Option `json:"KUBERNETES_CONTEXT"`
	Namespace      *Option `json:"KUBERNETES_NAMESPACE"`
	StorageClass   *Option `json:"STORAGE_CLASS"`
	Resources      *Option `json:"RESOURCES"`
	Template       *Option `json:"POD_MANIFEST_TEMPLATE"`
	ServiceAccount *Option `json:"SERVICE_ACCOUNT"`
}

// Text returns the value, or "" if the option is not set.
func (o *Option) Text() string {
	if o == nil {
		return ""
	}
	return o.Value
}

// IsKubernetes reports whether these are the options of a Kubernetes provider, which may have any name.
func (o KubernetesOptions) IsKubernetes() bool { return o.Namespace != nil }

// flags returns the flags of `devpod up` that give a workspace these options for good.
func (o KubernetesOptions) flags() (flags []string) {
	for _, option := range []struct {
		name string
		*Option
	}{
		{"KUBERNETES_CONFIG", o.Config}, {"KUBERNETES_CONTEXT", o.Context}, {"KUBERNETES_NAMESPACE", o.Namespace},
		{"STORAGE_CLASS", o.StorageClass}, {"RESOURCES", o.Resources}, {"POD_MANIFEST_TEMPLATE", o.Template},
	} {
		if option.Text() != "" {
			flags = append(flags, "--provider-option="+option.name+"="+option.Value)
		}
	}
	return flags
}

// PodName returns the name of a workspace's pod, and of its claim.
func (r Record) PodName() string { return "devpod-" + r.UID }
