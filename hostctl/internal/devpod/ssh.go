package devpod

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Route runs commands in a workspace through `devpod ssh`, wherever the workspace is. That
// command starts a stopped workspace, so callers check the state first.
type Route struct {
	CLI *CLI
	ID  string
	// Gone, if set, returns an error if the container has ended. DevPod would keep trying such a one for five minutes.
	Gone func(context.Context) error
}

// userName matches the names that are safe to use, since DevPod puts the name into a shell command unquoted.
var userName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

func (r Route) ssh(user, script string) (program.Call, error) {
	if user == "" || user == guest.Root {
		user = "root"
	}
	if !userName.MatchString(user) {
		return program.Call{}, fault.New(fault.InvalidArgument, "DevPod cannot run a command as %q", user).Next("Give a user's name.")
	}
	// The command goes to the user's login shell, which need not be a POSIX one.
	return r.CLI.call(0, "ssh", r.ID, "--user="+user, "--start-services=false", "--agent-forwarding=false",
		"--command="+contract.ShellLine([]string{"sh", "-c", script})), nil
}

// invocation returns the shell text that runs a command, with every word quoted.
func invocation(command guest.Command) string {
	text := contract.ShellLine(slices.Concat([]string{"exec", "env", "--"}, command.Env, command.Argv))
	if command.Dir != "" {
		text = fmt.Sprintf("%s || exit %d; %s", contract.ShellLine([]string{"cd", "--", command.Dir}), guest.ExitCannotExecute, text)
	}
	return "(" + text + ")"
}

// framing is the script that wraps each command. %[1]s is the invocation, and %[2]s is a
// random marker. It is needed because DevPod turns every failing exit code into 1, and mixes
// standard error into its own log.
//
//   - It prints the marker alone, and waits for a line of input before it runs the command.
//   - It prints each line of standard error between two markers, and the exit code after the last.
//   - It ends with 33,000 spaces, because DevPod may exit without logging its last 32 KiB.
const framing = `echo %[2]s >&2; read -r line || exit
{ { %[1]s 3>&-; echo "%[2]s$?" >&2; } 2>&1 >&3 |
{ while IFS= read -r line; do printf '%[2]s%%s%[2]s\n' "$line"; done; printf %%33000s ''; } >&2; } 3>&1`

// session parses the log of one `devpod ssh` back into the command's standard error and exit code.
type session struct {
	marker string
	stderr io.Writer
	log    logCollector
	// connected is called when the script has printed its first marker.
	connected func()
	// broken is called when DevPod logs an error of its own.
	broken func()
	code   *int
}

func (s *session) parseLine(line []byte) {
	entry := parseEntry(line)
	switch parts := strings.Split(entry.Message, s.marker); {
	case len(parts) == 2 && parts[0]+parts[1] == "":
		s.connected()
	case len(parts) == 3:
		fmt.Fprintln(s.stderr, parts[1])
	case len(parts) == 4:
		// Output that ended without a line feed shares a line with the exit code.
		fmt.Fprint(s.stderr, parts[1])
		if code, err := strconv.Atoi(parts[2]); err == nil {
			s.code = &code
		}
	default:
		if s.log.add(line); entry.Level == "error" {
			s.broken()
		}
	}
}

// gate is a reader that blocks until open is closed, and then gives the line that the script waits for.
type gate struct{ open, abandoned <-chan struct{} }

func (g gate) Read(p []byte) (int, error) {
	select {
	case <-g.open:
		return copy(p, "\n"), io.EOF
	case <-g.abandoned:
		return 0, io.ErrClosedPipe
	}
}

// Run implements guest.Route. Standard input and output are exact, and
// standard error is text, delivered by the line.
//
// DevPod hangs, and says nothing, if a stage of its tunnel fails. It also fails
// if it reads the workspace's record while another `devpod ssh` rewrites it.
// Until the gate opens, the command has not run and no input has been read, so
// it is safe to try again.
func (r Route) Run(ctx context.Context, command guest.Command) (int, error) {
	if command.Terminal != nil {
		return r.runOnTerminal(ctx, command)
	}
	open := make(chan struct{})
	code, err := r.attempt(ctx, command, open, r.CLI.Limits.Query/2)
	select {
	case <-open:
	case <-ctx.Done():
	default:
		if gone := r.gone(ctx); gone != nil {
			return 0, gone
		}
		return r.attempt(ctx, command, make(chan struct{}), r.CLI.Limits.Query)
	}
	return code, err
}

func (r Route) gone(ctx context.Context) error {
	if r.Gone == nil {
		return nil
	}
	return r.Gone(ctx)
}

// goneInterval is how often a container is looked for while DevPod has not connected to it.
const goneInterval = 5 * time.Second

// awaitOpen returns nil once open is closed or ctx ends, or an error if the container goes first.
func (r Route) awaitOpen(ctx context.Context, open <-chan struct{}) error {
	for {
		select {
		case <-open:
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(min(goneInterval, r.CLI.Limits.Query/4)):
		}
		if err := r.gone(ctx); err != nil {
			return err
		}
	}
}

// Limits returns the time limits for this route, which allow for two attempts.
func (r Route) Limits() program.Limits {
	return program.Limits{Query: 2 * r.CLI.Limits.Query, Build: r.CLI.Limits.Build}
}

// exitGrace is how long DevPod has to exit by itself after it has logged an error.
const exitGrace = 2 * time.Second

var errBroken = errors.New("the tunnel broke")

// attempt runs `devpod ssh` once. It closes open at the moment when it lets the command run.
func (r Route) attempt(ctx context.Context, command guest.Command, open chan struct{}, timeout time.Duration) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	connectTimer := time.AfterFunc(timeout, func() {
		cancel(fault.New(program.TimedOut, "`devpod ssh` did not connect within %v", timeout).
			Next("Check `devpod status %s` and that su works for the remote user in its image, or allow more time with --timeout.", r.ID))
	})
	defer connectTimer.Stop()
	go func() {
		if err := r.awaitOpen(ctx, open); err != nil {
			cancel(err)
		}
	}()
	s := &session{marker: rand.Text(), stderr: cmp.Or(command.Stderr, io.Discard), log: logCollector{progress: io.Discard}, connected: func() {
		if connectTimer.Stop() {
			close(open)
		}
	}}
	// When the container stops, DevPod logs an error and then hangs.
	s.broken = func() { time.AfterFunc(exitGrace, func() { cancel(errBroken) }) }
	call, err := r.ssh(command.User, fmt.Sprintf(framing, invocation(command), s.marker))
	if err != nil {
		return 0, err
	}
	log := &program.Lines{Each: s.parseLine}
	call.Stdin = io.MultiReader(gate{open: open, abandoned: ctx.Done()}, cmp.Or[io.Reader](command.Stdin, strings.NewReader("")))
	call.Stdout, call.Stderr = command.Stdout, log
	_, err = program.Run(ctx, call)
	log.Flush()
	switch {
	case err != nil && !errors.Is(err, errBroken):
		return 0, err
	case s.code == nil:
		return 0, s.log.failure("ssh")
	}
	return *s.code, nil
}

// runOnTerminal lets DevPod manage the terminal. Both streams then go to the
// screen, so a failing exit code is left in a file and fetched afterwards.
func (r Route) runOnTerminal(ctx context.Context, command guest.Command) (int, error) {
	file := "/tmp/hostctl-" + rand.Text()
	call, err := r.ssh(command.User, invocation(command)+" || { echo $? >"+file+"; exit 1; }")
	if err != nil {
		return 0, err
	}
	log := &logCollector{progress: io.Discard}
	call.Stdin, call.Stdout, call.Interactive = command.Stdin, command.Stdout, true
	failure := log.run(ctx, call)
	if fault.CodeOf(failure) != program.Failed {
		return 0, failure
	}
	saved, err := r.output(ctx, command.User, nil, "sh", "-c", `cat "$1" && rm "$1"`, "sh", file)
	if err != nil {
		return 0, failure
	}
	return strconv.Atoi(saved)
}

// output runs a command that must succeed, and returns what it printed.
func (r Route) output(ctx context.Context, user string, stdin io.Reader, argv ...string) (string, error) {
	ctx, cancel := program.WithTimeout(ctx, r.CLI.Limits.Build, "devpod ssh")
	defer cancel()
	result, err := program.Collect(argv[0]+" in the workspace", func(stdout, stderr io.Writer) (int, error) {
		return r.Run(ctx, guest.Command{Argv: argv, User: user, Stdin: stdin, Stdout: stdout, Stderr: stderr})
	})
	if err == nil && result.Code != 0 {
		err = fault.New(program.Failed, "%s failed in the workspace: %s", argv[0], result.ErrorSummary).
			Next("Use an image that has sh, tar and uname, and a root file system that can be written.")
	}
	return result.Text(), err
}

// Unpack implements guest.Route.
func (r Route) Unpack(ctx context.Context, archive io.Reader) error {
	_, err := r.output(ctx, guest.Root, archive, "tar", "-xpf", "-", "-C", "/")
	return err
}

// ReadFile implements guest.Route.
func (r Route) ReadFile(ctx context.Context, name string) ([]byte, error) {
	const exitAbsent = 66
	ctx, cancel := program.WithTimeout(ctx, r.Limits().Query, "devpod ssh")
	defer cancel()
	argv := []string{"sh", "-c", `[ -e "$1" ] || exit "$2"; cat "$1"`, "sh", name, strconv.Itoa(exitAbsent)}
	result, err := program.Collect(name, func(stdout, stderr io.Writer) (int, error) {
		return r.Run(ctx, guest.Command{Argv: argv, Stdout: stdout, Stderr: stderr})
	})
	switch {
	case err != nil || result.Code == 0:
		return result.Stdout, err
	case result.Code == exitAbsent:
		return nil, fault.New(fault.NotFound, "the workspace has no %s", name).Next("Check the path.")
	}
	return nil, fault.New(program.Failed, "%s cannot be read in the workspace: %s", name, result.ErrorSummary).Next("Use an image that has sh and cat.")
}

// Architecture implements guest.Route.
func (r Route) Architecture(ctx context.Context) (string, error) {
	machine, err := r.output(ctx, guest.Root, nil, "uname", "-m")
	return guest.Architecture(machine), err
}
