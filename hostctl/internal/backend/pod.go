package backend

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/kube"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// podWorkspace is a DevPod workspace on Kubernetes. DevPod makes its pod and runs commands in it.
// The cluster is asked about that pod directly, because DevPod calls every pod that does not run
// stopped, and neither removes nor replaces one that has ended.
type podWorkspace struct {
	devpodWorkspace
	cluster kube.Client
}

var podStates = map[kube.Phase]workspace.State{
	kube.Absent: workspace.Stopped, kube.Starting: workspace.Busy, kube.Running: workspace.Running, kube.Ended: workspace.Stopped,
}

// Open succeeds even if the cluster does not answer, because the workspace could otherwise never be deleted.
func (p podWorkspace) Open(ctx context.Context, w *workspace.Workspace) error {
	layout := p.backend.CLI.Layout(p.record)
	pod, err := p.cluster.Pod(ctx, p.record.PodName())
	w.User, w.Dir, w.ProjectDir = layout.User, layout.Dir, layout.Dir
	w.State, w.WhyDown, w.Unreachable, w.MaxMemory = podStates[pod.Phase], pod.Cause, err, pod.Memory
	switch {
	case err != nil:
		w.State = workspace.Unknown
	case pod.Phase == kube.Absent && !pod.HasClaim:
		w.State, w.WhyDown = workspace.Missing, "its pod and its volume have gone"
	case pod.Phase == kube.Absent && p.wasLeftRunning():
		w.WhyDown = "its pod was evicted, or deleted by something other than hostctl"
	}
	w.OwnsFiles = w.State != workspace.Missing
	w.Guest = sshGuest(devpod.Route{CLI: p.backend.CLI, ID: p.record.ID, Gone: p.gone}, w)
	return context.Cause(ctx)
}

// gone gives the cause if the cluster says that the pod has ended or been removed.
func (p podWorkspace) gone(ctx context.Context) error {
	w := workspace.Workspace{Name: p.record.ID}
	if p.Open(ctx, &w) != nil || w.State != workspace.Stopped {
		return context.Cause(ctx)
	}
	_, err := w.Inside()
	return err
}

// runningMark is a file that exists from hostctl's start of the pod until its stop. A pod that is
// evicted by a drain leaves no trace in the cluster.
func (p podWorkspace) runningMark() string {
	return filepath.Join(p.backend.SettingsDir, filepath.Base(p.record.PodName())+".running")
}

func (p podWorkspace) wasLeftRunning() bool {
	_, err := os.Stat(p.runningMark())
	return err == nil
}

func (p podWorkspace) markRunning() error {
	return errors.Join(os.MkdirAll(p.backend.SettingsDir, 0o700), os.WriteFile(p.runningMark(), nil, 0o600))
}

// createPod has DevPod make a workspace on Kubernetes.
func (b DevPod) createPod(ctx context.Context, options devpod.CreateOptions, console workspace.Console) (workspace.Workspace, error) {
	podName := func() string {
		w, _ := b.find(ctx, options.ID) // At first, DevPod has not recorded the workspace.
		return w.Container
	}
	err := whileWatching(ctx, b.cluster(options.Kubernetes), options.ID, podName, console, func(ctx context.Context) error {
		return b.CLI.Create(ctx, options, console.Progress)
	})
	if err != nil {
		return workspace.Workspace{}, err
	}
	w, err := b.find(ctx, options.ID)
	if pod, ok := w.Instance.(podWorkspace); ok {
		err = pod.markRunning()
	}
	return w, err
}

// Start makes a new pod on the old volume, unless one runs that has the request's limits.
func (p podWorkspace) Start(ctx context.Context, w workspace.Workspace, request workspace.Request) error {
	// Without the lock, one hostctl would remove the pod that another is starting.
	unlock, err := p.backend.Lock(ctx, w.Name+".pod", request.Console)
	if err != nil {
		return err
	}
	defer unlock()
	pod, err := p.cluster.Pod(ctx, p.record.PodName())
	if err = cmp.Or(err, p.checkTrust(ctx, w, request.Console)); err != nil {
		return err
	}
	options, resized, err := p.options(ctx, request.Resources)
	switch {
	case err != nil:
		return err
	case pod.Phase == kube.Running && !resized:
		return p.backend.CLI.Start(ctx, p.record, request.IDE, devpod.KubernetesOptions{}, request.Progress)
	case pod.Phase == kube.Running:
		request.Say("New limits need a new pod, so the commands that run in %s end. Its files stay.", w.Name)
	case pod.Cause != "":
		request.Say("Replacing the pod of %s, because %s", w.Name, pod.Cause)
	case pod.Phase == kube.Absent && !pod.HasClaim:
		request.Say("The volume of %s has gone, so it starts from the files that it was made with.", w.Name)
	}
	if pod.Phase != kube.Absent {
		if err := p.Stop(ctx, request.Console); err != nil {
			return err
		}
	}
	err = whileWatching(ctx, p.cluster, w.Name, p.record.PodName, request.Console, func(ctx context.Context) error {
		return p.backend.CLI.Start(ctx, p.record, request.IDE, options, request.Progress)
	})
	if err != nil {
		// A pod that started later would lack what DevPod sets up in it. One whose hook has failed
		// stays, since the work in it could otherwise never be reached.
		ctx = context.WithoutCancel(ctx)
		if pod, podErr := p.cluster.Pod(ctx, p.record.PodName()); podErr == nil && pod.Phase != kube.Running {
			return errors.Join(err, p.Stop(ctx, request.Console))
		}
	}
	return errors.Join(err, p.markRunning())
}

// options returns the options for the next pod, and whether its limits differ from the last one's. A
// workspace that an older hostctl made has none of its own yet, and so has its provider's.
func (p podWorkspace) options(ctx context.Context, wanted workspace.Resources) (_ devpod.KubernetesOptions, resized bool, err error) {
	options := p.record.Provider.Options
	if options.Template == nil || options.Resources == nil {
		providers, err := p.backend.CLI.Providers(ctx)
		if err != nil {
			return options, false, err
		}
		shared := providerNamed(providers, p.record.Provider.Name).Kubernetes
		options.Template, options.Resources = cmp.Or(options.Template, shared.Template), cmp.Or(options.Resources, shared.Resources)
		options.ServiceAccount = cmp.Or(options.ServiceAccount, shared.ServiceAccount)
	}
	before, err := withPodSettings(options, workspace.Resources{}, 0)
	if err != nil {
		return options, false, err
	}
	after, err := withPodSettings(options, wanted, 0)
	return after, after.Resources.Text() != before.Resources.Text(), err
}

// whileWatching calls up, and ends it as soon as the cluster shows that the pod will not start.
func whileWatching(ctx context.Context, cluster kube.Client, name string, podName func() string, console workspace.Console, up func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		cancel(cluster.Watch(ctx, name, podName, console.Say))
	}()
	err := up(ctx)
	cancel(nil)
	<-watched
	return err
}

// Stop also removes a pod that does not run, which `devpod stop` refuses to.
func (p podWorkspace) Stop(ctx context.Context, _ workspace.Console) error {
	if err := p.cluster.DeletePod(ctx, p.record.PodName()); err != nil {
		return err
	}
	return os.RemoveAll(p.runningMark())
}

func (p podWorkspace) Remove(ctx context.Context, force bool, console workspace.Console) error {
	name := p.record.PodName()
	if err := p.Stop(ctx, console); err != nil && !force {
		return err
	} else if err != nil {
		console.Say("The pod and the volume may be left. Once the cluster answers, remove them with: %s", p.cluster.Line("delete", "pod,pvc", name))
	}
	return errors.Join(p.backend.CLI.Delete(ctx, p.record.ID, force, console.Progress), os.RemoveAll(p.runningMark()))
}

// Limit replaces the pod if its limits are not those of the request.
func (p podWorkspace) Limit(ctx context.Context, w *workspace.Workspace, request *workspace.Request) error {
	if _, resized, err := p.options(ctx, request.Resources); err != nil || !resized {
		return err
	}
	if err := p.Start(ctx, *w, *request); err != nil {
		return err
	}
	return p.Open(ctx, w)
}

func (p podWorkspace) Logs(ctx context.Context, follow bool, stdout, _ io.Writer) error {
	if pod, err := p.cluster.Pod(ctx, p.record.PodName()); err != nil {
		return err
	} else if pod.Phase == kube.Absent {
		return fault.New(workspace.NotRunning, "%s has no pod, and a container's output goes with its pod", p.record.ID).Next("Leave out --container for the agent's log.")
	}
	return p.cluster.Logs(ctx, p.record.PodName(), follow, stdout)
}

func (p podWorkspace) ExitError(ctx context.Context, w workspace.Workspace) error {
	if p.Open(ctx, &w) != nil {
		return context.Cause(ctx)
	}
	_, err := w.Inside()
	return err
}
