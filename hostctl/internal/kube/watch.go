package kube

import (
	"context"
	"slices"
	"time"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

const pollInterval = time.Second

// event is a note that a part of the cluster has made about an object.
type event struct {
	reason
	Type           string
	InvolvedObject struct{ UID string }
}

// Watch follows a pod that DevPod is starting, which would wait ten minutes for one that cannot
// start. It says each obstacle as it appears, and returns an error once waiting is of no use. It
// returns nil when ctx ends. name gives "" while the pod's name is not known.
func (c Client) Watch(ctx context.Context, workspace string, name func() string, say func(format string, args ...any)) error {
	w := watch{Client: c, workspace: workspace, say: say}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
		}
		if w.name == "" {
			w.name = name()
		}
		if w.name == "" {
			continue
		}
		// If the cluster does not answer, DevPod fails too, and says why.
		if pod, err := c.Pod(ctx, w.name); err == nil {
			if err := w.check(ctx, pod); err != nil {
				return err
			}
		}
	}
}

type watch struct {
	Client
	workspace, name string
	say             func(format string, args ...any)
	said            []string
	// blockedSince is zero unless the pod was unschedulable at the last check, with no node on its way.
	blockedSince time.Time
}

func (w *watch) check(ctx context.Context, pod Pod) error {
	if pod.Phase == Running || pod.Phase == Absent {
		return nil
	}
	if pod.Phase == Ended || pod.pullFailed {
		return fault.New(program.Failed, "%s did not start, because %s", w.workspace, pod.Cause).
			Next("Check its image, that the cluster's nodes can pull it, and its --memory.")
	}
	warning, nodeIsComing := w.events(ctx, pod)
	cause := pod.Cause
	if cause != "" && warning != "" {
		cause += "; "
	}
	if cause += warning; cause != "" && !slices.Contains(w.said, cause) {
		w.said = append(w.said, cause)
		w.say("%s is waiting, because %s", w.workspace, cause)
	}
	switch {
	case !pod.unschedulable || nodeIsComing:
		w.blockedSince = time.Time{}
	case w.blockedSince.IsZero():
		w.blockedSince = time.Now()
	case time.Since(w.blockedSince) >= w.Limits.Query:
		return fault.New(program.Failed, "%s did not start, because %s", w.workspace, cause).
			Next("Ask for less with `hostctl up --memory SIZE --cpus NUMBER`, check the storage class, or wait longer with --timeout.")
	}
	return nil
}

// events returns the last warning about the pod or its claim, and whether an autoscaler is adding a node for it.
func (w *watch) events(ctx context.Context, pod Pod) (warning string, nodeIsComing bool) {
	events, _ := get[event](ctx, w.Client, "events", "--field-selector=involvedObject.name="+w.name) // Without them, the pod's status still says much.
	for _, e := range events {
		switch {
		case !slices.Contains(pod.uids, e.InvolvedObject.UID):
		case e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated": // These are from the cluster autoscaler and from Karpenter.
			nodeIsComing = true
		case e.Type == "Warning" && e.Reason != "FailedScheduling": // The pod's status has that one.
			warning = "the cluster warns of " + e.String()
		}
	}
	return warning, nodeIsComing
}
