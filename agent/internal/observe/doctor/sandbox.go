package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/sandbox"
)

const needsSandbox = "It needs the sandbox."

func (a Agent) adviseNarrowing() string {
	return a.Names.Sprintf("Narrow %s and %s.", roots.RootSetting, sandbox.WritableSetting)
}

func (a Agent) confinement(ctx context.Context) (bool, string) {
	status := a.Sandbox.Status()
	if !status.Enforced {
		return false, a.Names.Sprintf("Commands run unconfined: %s. They can write wherever this user can; %s require would refuse to run them.", status.Reason, sandbox.ModeSetting)
	}
	// A process may always rename itself, so only the sandbox can refuse this.
	if !a.denied(ctx, "echo doctor >/proc/self/comm") {
		return false, "A command wrote outside the roots. " + a.adviseNarrowing()
	}
	return true, fmt.Sprintf("Landlock (ABI %d) denied a command's write outside the roots.", status.ABI)
}

func (a Agent) writableRoots(ctx context.Context) (bool, string) {
	const script = `dir=$1/.bulkhead-doctor-$$; mkdir "$dir" || exit; trap 'rm -rf "$dir"' EXIT; cd "$dir" && mkdir a && echo x >a/f && mv a/f f`
	for _, root := range a.Roots.Dirs() {
		if !a.succeeds(ctx, script, root) {
			return false, fmt.Sprintf("A command could not write in %q. Check its owner, and that it is not mounted read-only.", root)
		}
	}
	return true, "A command created, moved and removed a file in each root."
}

func (a Agent) truncation(context.Context) (bool, string) {
	switch status := a.Sandbox.Status(); {
	case !status.Enforced:
		return false, needsSandbox
	case status.ABI < sandbox.TruncationABI:
		return false, "This kernel's Landlock lets truncate(2) empty a file outside the roots. Linux 6.2 or later does not."
	}
	var err error
	_ = a.Sandbox.Do(func(bool) { err = unix.Truncate(fmt.Sprintf("/proc/self/task/%d/comm", unix.Gettid()), 0) })
	if !os.IsPermission(err) {
		return false, "truncate(2) was allowed outside the roots. " + a.adviseNarrowing()
	}
	return true, "truncate(2) was denied outside the roots."
}

func (a Agent) privateState(ctx context.Context) (bool, string) {
	file, err := os.CreateTemp(a.State, "doctor-")
	if err != nil {
		return false, a.Names.Sprintf("It could not be tried: %v. Choose another %s.", err, roots.StateDirSetting)
	}
	defer os.Remove(file.Name()) //nolint:errcheck // an empty file does no harm
	defer file.Close()
	if a.denied(ctx, `cat "$1"`, file.Name()) {
		return true, fmt.Sprintf("A command could not read a file in %q, where the token is kept.", a.State)
	}
	detail := fmt.Sprintf("A command read a file in %q, where the token is kept", a.State)
	if exposed := a.Sandbox.Status().Exposed; exposed != "" {
		return false, a.Names.Sprintf("%s: %s. Move it with %s.", detail, exposed, roots.StateDirSetting)
	}
	return false, detail + ". " + needsSandbox
}

func (a Agent) privateMemory(ctx context.Context) (bool, string) {
	if !a.Sandbox.Status().Enforced {
		return false, needsSandbox
	}
	// Only the thread that starts commands is in their Landlock domain, so that is the one to try.
	var thread int
	_ = a.Sandbox.Do(func(bool) { thread = unix.Gettid() })
	if a.denied(ctx, `cat "$1" >/dev/null`, fmt.Sprintf("/proc/%d/task/%d/environ", os.Getpid(), thread)) {
		return true, "A command could not read the agent's memory."
	}
	return false, "Commands run as root with the capability to read the agent's memory, token included. Run the agent as another user."
}

// NoDockerSocket checks that commands cannot reach a container engine.
// It looks for the socket, but does not connect to it.
func NoDockerSocket(ctx context.Context, runner *jobs.Runner, box *sandbox.Sandbox) Check {
	const name = "no Docker socket"
	host := runner.Getenv(ctx, "DOCKER_HOST")
	named, local := strings.CutPrefix(host, "unix://")
	if host != "" && !local {
		return Check{name, false, "DOCKER_HOST names an engine, and a command that reaches one can do whatever its host can. Unset it."}
	}
	places := []string{named, "/var/run/docker.sock", "/var/run/docker-host.sock", "/run/podman/podman.sock"}
	places = slices.DeleteFunc(places, func(path string) bool { return unix.Access(path, unix.W_OK) != nil })
	if i := slices.IndexFunc(places, box.MayConnect); i >= 0 {
		return Check{name, false, "This user may use " + places[i] + ", which undoes every other protection. Do not mount it where the agent runs."}
	}
	if len(places) > 0 {
		return Check{name, true, "The sandbox keeps commands from " + places[0] + "."}
	}
	return Check{name, true, "This user has no container engine's socket in the usual places."}
}
