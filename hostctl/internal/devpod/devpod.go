// Package devpod runs the devpod command, either the original or its maintained fork. It
// relies only on their JSON and exit codes, because their messages differ. The fork has not been
// run.
package devpod

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"time"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// CLI is an installed devpod.
type CLI struct {
	Path string
	// Home is DevPod's own folder, as DEVPOD_HOME gives it.
	Home string
	// Provider, if set, is for new workspaces in place of DevPod's default.
	Provider string
	// DockerHost, if set, is the engine for DevPod's docker provider.
	DockerHost string
	Limits     program.Limits
}

// Missing returns the error for an operation that needs DevPod when it is not installed.
func Missing() error {
	return fault.New(program.Unavailable, "this needs DevPod, and there is no devpod on PATH").
		Next("Install it from https://devpod.sh, or give its path with --devpod.")
}

func (c *CLI) call(limit time.Duration, args ...string) program.Call {
	call := program.Call{Path: c.Path, Args: append(args, "--log-output=json"), Limit: limit}
	if c.DockerHost != "" {
		call.Env = []string{"DOCKER_HOST=" + c.DockerHost}
	}
	return call
}

// runWithProgress runs a subcommand that changes something.
func (c *CLI) runWithProgress(ctx context.Context, progress io.Writer, args ...string) error {
	return (&logCollector{progress: progress}).run(ctx, c.call(c.Limits.Build, args...))
}

func (c *CLI) output(ctx context.Context, args ...string) ([]byte, error) {
	var stdout program.Buffer
	call := c.call(c.Limits.Query, args...)
	call.Stdout = &stdout
	if err := (&logCollector{progress: io.Discard}).run(ctx, call); err != nil {
		return nil, err
	}
	return stdout.Bytes("`devpod " + args[0] + "`")
}

// query runs a subcommand that reports in JSON.
func query[T any](ctx context.Context, c *CLI, args ...string) (T, error) {
	var answer T
	stdout, err := c.output(ctx, append(args, "--output=json")...)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(withoutLog(stdout), &answer); err != nil {
		return answer, fault.New(program.Failed, "`devpod %s` did not print the JSON that was asked for: %w", args[0], err).
			Next("Check that %s is DevPod 0.6 or later.", c.Path)
	}
	return answer, nil
}

// withoutLog drops the warnings that DevPod may print ahead of an answer.
func withoutLog(stdout []byte) []byte {
	for bytes.HasPrefix(stdout, []byte(`{"time":`)) {
		_, stdout, _ = bytes.Cut(stdout, []byte("\n"))
	}
	return stdout
}

// Version returns DevPod's version.
func (c *CLI) Version(ctx context.Context) (string, error) {
	stdout, err := c.output(ctx, "version")
	return string(bytes.TrimSpace(stdout)), err
}

// ForwardsCredentials reports whether `devpod up` lets a workspace's hooks use the
// user's git or Docker logins. No flag turns that off: it is an option of
// DevPod's context.
func (c *CLI) ForwardsCredentials(ctx context.Context) (bool, error) {
	type option struct{ Value string }
	options, err := query[struct {
		Git    option `json:"SSH_INJECT_GIT_CREDENTIALS"`
		Docker option `json:"SSH_INJECT_DOCKER_CREDENTIALS"`
	}](ctx, c, "context", "options")
	return options.Git.Value != "false" || options.Docker.Value != "false", err
}

// CredentialsNotice is the warning to show if ForwardsCredentials is true.
const CredentialsNotice = "DevPod lends your git and Docker logins to a workspace while it sets it up. To end that: " +
	"devpod context set-options -o SSH_INJECT_GIT_CREDENTIALS=false -o SSH_INJECT_DOCKER_CREDENTIALS=false"
