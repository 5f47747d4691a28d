package git

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// session holds the state of one operation, which may run git several times.
type session struct {
	repository
	client *Client
	ctx    context.Context // a session never outlives the call that made it
	call   Call
	access access
	git    string // the path of the git program, or empty if it is not installed

	// trusted means that the repository is another user's, and git must use it all the same.
	trusted bool
	// restricted means that git runs no program that the repository names.
	restricted bool
	overrides  overrides

	notices []string
}

func (c *Client) newSession(ctx context.Context, call Call, how access, repo repository) *session {
	git, _ := c.runner.LookPath(ctx, "git") // if it is missing, the first run reports that
	return &session{
		repository: repo, client: c, ctx: ctx, call: call, access: how, git: git,
		trusted: repo.needsTrust(c.roots), restricted: !c.shell || call.Planning,
	}
}

func (s *session) installed() bool { return s.git != "" }

func (s *session) notice(format string, args ...any) {
	s.notices = append(s.notices, s.call.Names.Sprintf(format, args...))
}

// command builds a git command line with the fixed settings and the session's overrides.
func (s *session) command(args ...string) jobs.Command {
	settings := []string{
		"safe.bareRepository=explicit", "core.quotePath=false",
		"color.ui=false", "color.status=false", "color.diff=false",
		// Other values of these would print names that were not checked against the hide rules.
		"diff.submodule=short", "log.follow=false", "status.relativePaths=true",
		// Otherwise `git diff` locks and rewrites the index, despite GIT_OPTIONAL_LOCKS.
		"diff.autoRefreshIndex=false",
		// A detached git would keep running after the lock is released.
		"gc.autoDetach=false", "maintenance.autoDetach=false",
	}
	env := []string{
		// With an empty GIT_ASKPASS, git tries no other askpass program either.
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
		"GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true", "GIT_OPTIONAL_LOCKS=0",
		// A name alone unsets a variable. These would point git at another
		// repository, or change what a pathspec means.
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_CONFIG",
		"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
	}
	argv := []string{cmp.Or(s.git, "git"), "--no-pager"}
	if s.top != "" {
		env = append(env, "GIT_CEILING_DIRECTORIES="+filepath.Dir(s.top))
	}
	if s.restricted {
		settings, env = append(settings, alwaysOff()...), append(env, s.overrides.environment()...)
	}
	if s.trusted {
		// No version of git checks who owns a repository that it is told to use.
		argv = append(argv, "--git-dir="+s.gitDir)
	}
	if s.top != "" && (s.restricted || s.trusted) {
		argv = append(argv, "--work-tree="+s.top) // this overrides core.worktree
	}
	limit := readTimeout
	if s.access == writing {
		limit = writeTimeout
	}
	return jobs.Command{
		Args: slices.Concat(argv, asOptions(settings), asOptions(s.overrides.settings), args), Dir: s.base.Abs, Env: env,
		Timeout: limit, SkipPtraceHold: s.access == reading, Keep: s.call.Budget / 4,
	}
}

func asOptions(settings []string) []string {
	options := make([]string, 0, 2*len(settings))
	for _, setting := range settings {
		options = append(options, "-c", setting)
	}
	return options
}

// run returns what git printed on both streams, for a person or a model to read.
func (s *session) run(args ...string) (string, error) { return s.runWithInput("", args...) }

func (s *session) runWithInput(stdin string, args ...string) (string, error) {
	verb, cmd := args[0], s.command(args...)
	cmd.Stdin = stdin
	result, err := s.client.runner.Run(s.ctx, cmd)
	if err != nil {
		return "", s.notStarted(verb, err)
	}
	text := strings.TrimSpace(result.Stdout.String() + "\n" + result.Stderr.String())
	if result.EndedBy != jobs.Exit || result.ExitCode != 0 {
		return "", s.failure(verb, text, result)
	}
	return text, nil
}

// sink receives git's output. Once it is full, git is ended early, and that is no failure.
type sink interface {
	io.Writer
	full() bool
}

// stream sends git's output to a sink, and turns its warnings into a notice.
func (s *session) stream(to sink, args ...string) error {
	cmd := s.command(args...)
	cmd.Stdout = to
	result, err := s.client.runner.Run(s.ctx, cmd)
	if err != nil {
		return s.notStarted(args[0], err)
	}
	warnings := strings.TrimSpace(result.Stderr.String())
	if result.EndedBy != jobs.Exit || result.ExitCode != 0 {
		if to.full() { // Git's helpers complain when it is ended early, and may name a hidden file.
			return nil
		}
		return s.failure(args[0], warnings, result)
	}
	if warnings != "" && !slices.Contains(s.notices, warnings) {
		s.notices = append(s.notices, warnings)
	}
	return nil
}

// maxQuery bounds the output that query holds in memory.
const maxQuery = 16 << 20

// query returns git's whole output, for parsing.
func (s *session) query(args ...string) (string, error) {
	all := page{room: maxQuery}
	if err := s.stream(&all, args...); err != nil {
		return "", err
	}
	if all.full() {
		return "", fault.New(fault.TooLarge, "git lists over %d MiB of file names", maxQuery>>20).Next("Name fewer paths or commits, or add generated folders to .gitignore.")
	}
	return string(all.kept), nil
}

// gitCommandLine is the value for an option such as --upload-pack. Git passes
// no settings on to the other end of a local transfer, so they go here.
func gitCommandLine(subcommand string, settings []string) string {
	return contract.ShellLine(slices.Concat([]string{"git"}, asOptions(settings), []string{subcommand}))
}

func splitNUL(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

func (s *session) notStarted(verb string, err error) error {
	if fault.CodeOf(err) == jobs.NoProgram {
		return needsGit("git " + verb)
	}
	return err
}

// failure describes a run of git that did not succeed, with a next step for the usual causes.
func (s *session) failure(verb, message string, result jobs.Result) error {
	how := fmt.Sprintf("failed with exit code %d", result.ExitCode)
	next := "Act on git's message, then call again."
	switch {
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case result.EndedBy == jobs.Timeout:
		how, next = fmt.Sprintf("was stopped at its time limit of %s", s.command().Timeout), "Ask for less, or run it as a background job."
	case result.EndedBy != jobs.Exit:
		how = fmt.Sprintf("was ended (%s)", result.EndedBy)
	case strings.Contains(message, "terminal prompts disabled") || strings.Contains(message, "Permission denied (publickey"):
		next = "Nothing can ask for a password here: the user must set up a credential helper or an SSH agent in the container."
	case strings.Contains(message, "safe.directory"):
		next = "The repository belongs to another user: ask the user to run that command, or to start the agent as its owner."
	case verb == "switch" && strings.Contains(message, "branch named"):
		next = s.call.Names.Sprintf("To switch to it, call %s.", SwitchToExisting)
	case strings.Contains(message, "user.email"):
		next = "Ask the user to set user.name and user.email in the container."
	}
	if result.Advice != "" {
		next = result.Advice
	}
	// Git's message goes after the cause's full stop, since it may end in a command to copy.
	return fault.New(Failed, "git %s %s", verb, how).Next("\n%s\n%s", cmp.Or(message, "It printed nothing."), next)
}

// withState passes on an operation's result. If git failed, it adds the
// repository's status as a notice.
func (s *session) withState(text string, err error) (string, error) {
	if code := fault.CodeOf(err); code != Failed && code != Conflict {
		return text, err
	}
	s.call.Budget = 600
	if state, stateErr := s.status(true); stateErr == nil {
		s.notice("The repository is now:\n%s", state)
	}
	return text, err
}
