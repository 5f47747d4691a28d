package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"bulkhead/hostctl/internal/program"
)

// Phase says where a workspace's pod is in its life.
type Phase int

// The phases.
const (
	// Absent means that there is no pod.
	Absent Phase = iota
	Starting
	Running
	// Ended means that the pod is still listed, and that its container has ended or is being ended.
	Ended
)

// Pod is what the cluster says of a workspace's pod, and of the claim of the same name that holds its files.
type Pod struct {
	Phase    Phase
	HasClaim bool
	// Memory is the container's limit in bytes, or 0 if it has none.
	Memory int64
	// Cause says why the pod has ended or does not start. It is a clause, and may be empty.
	Cause string
	// unschedulable means that no node has room for it, and pullFailed that its image cannot be pulled.
	unschedulable, pullFailed bool
	// uids are those of the pod and the claim. Earlier pods had the same name.
	uids []string
}

// reason is how Kubernetes explains a state.
type reason struct{ Reason, Message string }

func (r reason) String() string {
	return oneClause(strings.TrimSuffix(r.Reason+": "+r.Message, ": "))
}

// oneClause makes the cluster's text fit into a sentence of ours.
func oneClause(text string) string {
	return fmt.Sprintf("%.600s", strings.TrimRight(strings.Join(strings.Fields(program.StripControls(text)), " "), "."))
}

// object has the fields of a pod or a claim that hostctl reads.
type object struct {
	Kind     string
	Metadata struct{ UID, DeletionTimestamp string }
	Spec     struct {
		Containers []struct {
			Name      string
			Resources struct{ Limits struct{ Memory string } }
		}
	}
	Status struct {
		reason
		Phase                                    string
		Conditions                               []condition
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type condition struct {
	reason
	Type, Status string
}

type containerStatus struct {
	Name  string
	State struct {
		Running    *struct{}
		Waiting    *reason
		Terminated *struct {
			reason
			ExitCode int
		}
	}
}

// Pod describes the pod and the claim of this name.
func (c Client) Pod(ctx context.Context, name string) (Pod, error) {
	objects, err := get[object](ctx, c, "pod/"+name, "persistentvolumeclaim/"+name)
	var pod Pod
	for _, o := range objects {
		pod.uids = append(pod.uids, o.Metadata.UID)
		if o.Kind == "Pod" {
			pod.read(o)
		} else {
			pod.HasClaim = true
		}
	}
	return pod, err
}

func (p *Pod) read(o object) {
	for _, container := range o.Spec.Containers {
		if container.Name == ContainerName {
			p.Memory = parseQuantity(container.Resources.Limits.Memory)
		}
	}
	var own containerStatus
	if i := slices.IndexFunc(o.Status.ContainerStatuses, func(s containerStatus) bool { return s.Name == ContainerName }); i >= 0 {
		own = o.Status.ContainerStatuses[i]
	}
	p.Phase = Ended
	switch disruption, exit := o.condition("DisruptionTarget", "True"), own.State.Terminated; {
	case o.Status.Phase == "Failed" && o.Status.Reason == "Evicted":
		p.Cause = "its pod was evicted: " + oneClause(o.Status.Message)
	case o.Metadata.DeletionTimestamp != "" && disruption != nil:
		p.Cause = fmt.Sprintf("its pod was evicted (%v)", disruption.reason)
	case o.Metadata.DeletionTimestamp != "":
		p.Cause = "its pod is being deleted"
	case exit != nil && exit.Reason == "OOMKilled":
		p.Cause = "its pod ran out of memory, and the kernel ended all of it (OOMKilled)"
	case o.Status.Phase == "Failed" && o.Status.Reason != "":
		p.Cause = fmt.Sprintf("its pod has failed (%v)", o.Status.reason)
	case exit != nil:
		p.Cause = fmt.Sprintf("its container exited with %d (%v)", exit.ExitCode, exit.reason)
	case o.Status.Phase == "Failed" || o.Status.Phase == "Succeeded":
		p.Cause = "its pod has ended"
	case own.State.Running != nil:
		p.Phase = Running
	default:
		p.Phase = Starting
		p.readObstacle(o)
	}
}

// pullFailures are the reasons for which a container waits when its image cannot be had.
var pullFailures = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}

// readObstacle notes what keeps a pod from starting, if its status says.
func (p *Pod) readObstacle(o object) {
	if waiting := o.condition("PodScheduled", "False"); waiting != nil {
		p.Cause, p.unschedulable = "its pod cannot be scheduled: "+oneClause(cmp.Or(waiting.Message, waiting.Reason)), waiting.Reason == "Unschedulable"
	}
	for _, container := range slices.Concat(o.Status.InitContainerStatuses, o.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && slices.Contains(pullFailures, waiting.Reason) {
			p.Cause, p.pullFailed = fmt.Sprintf("its image cannot be pulled (%v)", waiting), true
		}
	}
}

func (o object) condition(kind, status string) *condition {
	if i := slices.IndexFunc(o.Status.Conditions, func(c condition) bool { return c.Type == kind && c.Status == status }); i >= 0 {
		return &o.Status.Conditions[i]
	}
	return nil
}

// parseQuantity reads a size as the API server writes it, such as 512Mi, 2G or 1e9. It returns 0 for anything else.
func parseQuantity(text string) int64 {
	number := strings.TrimRight(text, "mkKMGTi")
	value, _ := strconv.ParseFloat(number, 64) // A failure gives 0.
	return int64(value * map[string]float64{
		"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	}[text[len(number):]])
}
