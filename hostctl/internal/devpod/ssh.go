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

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
)

// Route leads into a workspace through `devpod ssh` alone, wherever it runs.
// That command starts a stopped workspace, so check the state first.
type Route struct {
	CLI *CLI
	ID  string
}

// DevPod pastes the user's name into shell text.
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

// invocation is shell text in which every word of the command is quoted.
func invocation(command guest.Command) string {
	text := contract.ShellLine(slices.Concat([]string{"exec", "env", "--"}, command.Env, command.Argv))
	if command.Dir != "" {
		text = fmt.Sprintf("%s || exit %d; %s", contract.ShellLine([]string{"cd", "--", command.Dir}), guest.ExitCannotExecute, text)
	}
	return "(" + text + ")"
}

// framing undoes what DevPod does to a command: it turns every exit code into
// 1, and folds standard error into its own log. So the script puts each line
// of standard error between two marks, and sends the exit code after the last.
// It opens with a lone mark, and runs nothing until that has been answered.
// DevPod may exit without logging its last read, of up to 32 KiB, so the script
// ends with more blanks than that.
// Its verbs are the invocation and the mark.
const framing = `echo %[2]s >&2; read -r line || exit
{ { %[1]s 3>&-; echo "%[2]s$?" >&2; } 2>&1 >&3 |
{ while IFS= read -r line; do printf '%[2]s%%s%[2]s\n' "$line"; done; printf %%33000s ''; } >&2; } 3>&1`

// session is one `devpod ssh`, whose log it takes apart again.
type session struct {
	mark   string
	stderr io.Writer
	log    journal
	// connected is called when the script has said that it is there.
	connected func()
	// broken is called when DevPod logs an error of its own.
	broken func()
	code   *int
}

func (s *session) take(line []byte) {
	entry := parseEntry(line)
	switch parts := strings.Split(entry.Message, s.mark); {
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
		if s.log.note(line); entry.Level == "error" {
			s.broken()
		}
	}
}

// gate is the script's permission to go on: one line feed, once it is open.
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
		return r.attempt(ctx, command, make(chan struct{}), r.CLI.Limits.Query)
	}
	return code, err
}

// Limits are those for work over this route, which allow for both attempts.
func (r Route) Limits() program.Limits {
	return program.Limits{Query: 2 * r.CLI.Limits.Query, Build: r.CLI.Limits.Build}
}

// exitGrace is how long DevPod has to exit by itself after it has logged an error.
const exitGrace = 2 * time.Second

var errBroken = errors.New("the tunnel broke")

// attempt closes open when it lets the command run.
func (r Route) attempt(ctx context.Context, command guest.Command, open chan struct{}, patience time.Duration) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() {
		cancel(fault.New(program.TimedOut, "`devpod ssh` did not connect within %v", patience).
			Next("Check `devpod status %s` and that su works for the remote user in its image, or allow more time with --timeout.", r.ID))
	})
	defer stall.Stop()
	s := &session{mark: rand.Text(), stderr: cmp.Or(command.Stderr, io.Discard), log: journal{progress: io.Discard}, connected: func() {
		if stall.Stop() {
			close(open)
		}
	}}
	// When the container stops, DevPod logs an error and then hangs.
	s.broken = func() { time.AfterFunc(exitGrace, func() { cancel(errBroken) }) }
	call, err := r.ssh(command.User, fmt.Sprintf(framing, invocation(command), s.mark))
	if err != nil {
		return 0, err
	}
	log := &program.Lines{Each: s.take}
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
	log := &journal{progress: io.Discard}
	call.Stdin, call.Stdout, call.Interactive = command.Stdin, command.Stdout, true
	failure := log.run(ctx, call)
	if fault.CodeOf(failure) != program.Failed {
		return 0, failure
	}
	saved, err := r.brief(ctx, command.User, nil, "sh", "-c", `cat "$1" && rm "$1"`, "sh", file)
	if err != nil {
		return 0, failure
	}
	return strconv.Atoi(saved)
}

// brief runs a command that must succeed, and returns what it printed.
func (r Route) brief(ctx context.Context, user string, stdin io.Reader, argv ...string) (string, error) {
	ctx, cancel := program.Within(ctx, r.CLI.Limits.Build, "devpod ssh")
	defer cancel()
	result, err := program.Collect(argv[0]+" in the workspace", func(stdout, stderr io.Writer) (int, error) {
		return r.Run(ctx, guest.Command{Argv: argv, User: user, Stdin: stdin, Stdout: stdout, Stderr: stderr})
	})
	if err == nil && result.Code != 0 {
		err = fault.New(program.Failed, "%s failed in the workspace: %s", argv[0], result.Complaint).
			Next("Use an image that has sh, tar and uname, and a root file system that can be written.")
	}
	return result.Text(), err
}

// Unpack implements guest.Route.
func (r Route) Unpack(ctx context.Context, archive io.Reader) error {
	_, err := r.brief(ctx, guest.Root, archive, "tar", "-xpf", "-", "-C", "/")
	return err
}

// Architecture implements guest.Route.
func (r Route) Architecture(ctx context.Context) (string, error) {
	machine, err := r.brief(ctx, guest.Root, nil, "uname", "-m")
	return guest.Architecture(machine), err
}
