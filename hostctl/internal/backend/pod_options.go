package backend

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/docker/go-units"

	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/kube"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// defaultPodMemory is the limit of a pod that is given none. It is all requested, so it is modest.
const defaultPodMemory = 2 * units.GiB

// cluster returns the client for the namespace that a provider's options name.
func (b DevPod) cluster(options devpod.KubernetesOptions) kube.Client {
	return kube.Client{
		Kubectl: b.Kubectl, Limits: b.Limits,
		Config: options.Config.Text(), Context: options.Context.Text(), Namespace: cmp.Or(options.Namespace.Text(), "devpod"),
	}
}

// CheckCluster says which namespace a provider's options lead to, once it has answered.
func (b DevPod) CheckCluster(ctx context.Context, options devpod.KubernetesOptions) (string, error) {
	cluster, err := b.connect(ctx, options, workspace.Cluster{})
	return "the namespace " + cluster.Namespace + " of " + cluster.Context + " answers", err
}

// connect returns a client that names its cluster in full, so that a workspace stays where it is when
// kubectl's current context changes. It finds a login that has expired before anything is made.
func (b DevPod) connect(ctx context.Context, options devpod.KubernetesOptions, chosen workspace.Cluster) (_ kube.Client, err error) {
	cluster := b.cluster(options)
	cluster.Context, cluster.Namespace = cmp.Or(chosen.Context, cluster.Context), cmp.Or(chosen.Namespace, cluster.Namespace)
	if cluster.Config, err = oneKubeconfig(cluster.Config); err == nil && cluster.Context == "" {
		cluster.Context, err = cluster.CurrentContext(ctx)
	}
	if err == nil {
		_, err = cluster.Pod(ctx, "devpod-check")
	}
	return cluster, err
}

// planPod returns the options for a new workspace's pod, given its provider's.
func (b DevPod) planPod(ctx context.Context, p *workspace.Plan, options devpod.KubernetesOptions) (devpod.KubernetesOptions, error) {
	wanted, err := checkForPod(p)
	if err != nil {
		return options, err
	}
	cluster, err := b.connect(ctx, options, p.Cluster)
	if err != nil {
		return options, err
	}
	options.Config, options.Context = &devpod.Option{Value: cluster.Config}, &devpod.Option{Value: cluster.Context}
	options.Namespace = &devpod.Option{Value: cluster.Namespace}
	options.StorageClass = &devpod.Option{Value: cmp.Or(p.Cluster.StorageClass, options.StorageClass.Text())}
	p.Say("Creating %s in the namespace %s of %s", p.Name, cluster.Namespace, cluster.Context)
	if !p.Cloned() {
		p.Say("The pod works on a copy of %s. For `diff` and `take`, make it with --branch.", p.Folder)
	}
	return withPodSettings(options, wanted, max(defaultPodMemory, p.RequiredMemory))
}

// checkForPod refuses what DevPod would leave out of a pod without a word, and returns the limits that are asked for.
func checkForPod(p *workspace.Plan) (wanted workspace.Resources, err error) {
	if p.InPlace {
		return wanted, workspace.ErrNotInPlace
	}
	if p.File != nil {
		wanted.Memory, wanted.CPUs, err = p.File.ForPod()
	}
	return workspace.Resources{Memory: cmp.Or(p.Resources.Memory, wanted.Memory), CPUs: cmp.Or(p.Resources.CPUs, wanted.CPUs)}, err
}

// oneKubeconfig returns the absolute path of the provider's kubeconfig, or else of KUBECONFIG, or else of
// the usual one, so that a later KUBECONFIG cannot move the workspace. It is "" if there is none, as in a pod.
func oneKubeconfig(option string) (string, error) {
	if option != "" {
		return filepath.Abs(option)
	}
	switch files := filepath.SplitList(os.Getenv("KUBECONFIG")); len(files) {
	case 0:
		home, _ := os.UserHomeDir() // Without a home there is no such file.
		usual := filepath.Join(home, ".kube", "config")
		if _, err := os.Stat(usual); err == nil {
			return filepath.Abs(usual)
		}
		return "", nil
	case 1:
		return filepath.Abs(files[0])
	}
	return "", fault.New(fault.InvalidSetting, "KUBECONFIG names several files, and DevPod reads only one").Next("Set it to the one that has the cluster.")
}

// withPodSettings adds the wanted limits and the agent's volume to a pod's options. The memory limit
// is fallbackMemory if neither the request nor the options have one.
func withPodSettings(options devpod.KubernetesOptions, wanted workspace.Resources, fallbackMemory int64) (devpod.KubernetesOptions, error) {
	template, err := kube.ParseTemplate(options.Template.Text())
	if err != nil {
		return options, err
	}
	resources := template.Resources(options.Resources.Text())
	if !resources.LimitsMemory() {
		wanted.Memory = cmp.Or(wanted.Memory, fallbackMemory)
	}
	resources.Set(wanted.Memory, wanted.CPUs)
	manifest, err := template.Complete(resources, options.ServiceAccount.Text() != "")
	options.Resources, options.Template = &devpod.Option{Value: resources.String()}, &devpod.Option{Value: manifest}
	return options, err
}
