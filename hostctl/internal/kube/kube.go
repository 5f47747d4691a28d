// Package kube asks a Kubernetes cluster about a workspace's pod, by running kubectl, and writes
// the parts of that pod which DevPod's provider takes as options. DevPod itself makes the pod.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// ContainerName is the name that DevPod gives to the workspace's container, and to its volume.
const ContainerName = "devpod"

// Client runs kubectl on one namespace.
type Client struct {
	// Kubectl is the program's path, or "" if it is not installed.
	Kubectl string
	// Config and Context are empty for kubectl's own defaults.
	Config, Context, Namespace string
	Limits                     program.Limits
}

var errMissing = fault.New(program.Unavailable, "a workspace on Kubernetes needs kubectl, and there is none on PATH").
	Next("Install it, or give its path with --kubectl.")

func (c Client) flags() (flags []string) {
	for _, flag := range [][2]string{{"kubeconfig", c.Config}, {"context", c.Context}, {"namespace", c.Namespace}} {
		if flag[1] != "" {
			flags = append(flags, "--"+flag[0]+"="+flag[1])
		}
	}
	return flags
}

// Line returns a kubectl command for this namespace, for a person to run.
func (c Client) Line(args ...string) string {
	return contract.ShellLine(slices.Concat([]string{"kubectl"}, c.flags(), args))
}

// run runs kubectl, which must succeed.
func (c Client) run(ctx context.Context, call program.Call) error {
	if c.Kubectl == "" {
		return errMissing
	}
	// kubectl logs each failed attempt, and gives the cause in its last line.
	var last program.Tail
	stderr := &program.Lines{Each: func(line []byte) {
		if !isLogLine(line) {
			_, _ = last.Write(append(line, '\n')) // A Tail takes everything.
		}
	}}
	subcommand := call.Args[0]
	call.Path, call.Args, call.Stderr = c.Kubectl, append(call.Args, c.flags()...), stderr
	code, err := program.Run(ctx, call)
	if stderr.Flush(); err != nil || code == 0 {
		return err
	}
	cause := cmp.Or(strings.TrimPrefix(last.Summary(), "error: "), "it gave no reason")
	failure := fault.New(program.Unavailable, "`kubectl %s` failed: %s", subcommand, cause)
	if strings.Contains(cause, "(Forbidden)") {
		return failure.Next("Check --namespace, or ask the cluster's administrator for the role in docs/guides/cluster/rbac.yaml.")
	}
	return failure.Next("Log in to the cluster again if your login has expired, and check that `%s` works.", c.Line("get", "pods"))
}

// isLogLine reports whether a line starts as those of klog do, such as "E0102 15:04:05".
func isLogLine(line []byte) bool {
	first, _, _ := strings.Cut(string(line), " ")
	_, err := strconv.ParseUint(strings.TrimLeft(first, "IWE"), 10, 16)
	return len(first) == len("E0102") && err == nil
}

func (c Client) output(ctx context.Context, args ...string) ([]byte, error) {
	var stdout program.Buffer
	if err := c.run(ctx, program.Call{Args: args, Stdout: &stdout, Limit: c.Limits.Query}); err != nil {
		return nil, err
	}
	return stdout.Bytes("kubectl")
}

// get returns the items of a list. kubectl prints nothing if it finds none of the named ones.
func get[T object | event](ctx context.Context, c Client, args ...string) ([]T, error) {
	stdout, err := c.output(ctx, slices.Concat([]string{"get"}, args, []string{"--ignore-not-found", "--output=json"})...)
	if err != nil || len(stdout) == 0 {
		return nil, err
	}
	var list struct{ Items []T }
	if err := json.Unmarshal(stdout, &list); err != nil {
		return nil, fault.New(program.Failed, "`kubectl get` did not print the JSON that was asked for: %w", err).Next("Check that %s is kubectl.", c.Kubectl)
	}
	return list.Items, nil
}

// CurrentContext returns the context that kubectl uses when none is named.
func (c Client) CurrentContext(ctx context.Context) (string, error) {
	stdout, err := c.output(ctx, "config", "current-context")
	return strings.TrimSpace(string(stdout)), err
}

// DeletePod removes a pod if there is one, and waits until it has gone. Its volume stays.
func (c Client) DeletePod(ctx context.Context, name string) error {
	// The pod's containers get as long to end as DevPod gives them, and a slow node needs more to confirm it.
	args := []string{"delete", "pod/" + name, "--ignore-not-found", "--grace-period=10"}
	return c.run(ctx, program.Call{Args: args, Limit: 2 * c.Limits.Query})
}

// Logs copies the output of the workspace's container.
func (c Client) Logs(ctx context.Context, name string, follow bool, to io.Writer) error {
	call := program.Call{Args: []string{"logs", "pod/" + name, "--container=" + ContainerName, "--follow=" + strconv.FormatBool(follow)}, Stdout: to}
	if !follow {
		call.Limit = c.Limits.Query
	}
	return c.run(ctx, call)
}
