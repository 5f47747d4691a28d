package clone

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// repository runs git in a repository whose settings the host trusts: the user's own, a clone that
// is still being made, or a baseline. It is never made for a clone that a container has had.
type repository struct {
	git Git
	dir string
	// env is added to git's environment, and options go before its subcommand.
	env, options []string
}

// at returns the repository in dir. Git runs no hook in it and does not refresh its index.
func (g Git) at(dir string) repository {
	return repository{git: g, dir: dir, env: []string{"GIT_OPTIONAL_LOCKS=0"}, options: []string{
		"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "submodule.recurse=false",
	}}
}

func (r repository) withEnv(variables ...string) repository {
	r.env = slices.Concat(r.env, variables)
	return r
}

func (r repository) withConfig(settings ...string) repository {
	for _, setting := range settings {
		r.options = append(slices.Clip(r.options), "-c", setting)
	}
	return r
}

// withoutFilters turns off every filter that the user has set up, such as that of Git LFS.
func (r repository) withoutFilters(ctx context.Context) repository {
	for _, key := range splitNUL(r.lookUp(ctx, "config", "--null", "--name-only", "--get-regexp", `^filter\..*\.(clean|smudge|process)$`)) {
		r = r.withConfig(key+"=", key[:strings.LastIndex(key, ".")]+".required=false")
	}
	return r
}

// stream runs git with the given input and output, either of which may be nil.
func (r repository) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr program.Tail
	call := r.git.call(r.dir, slices.Concat(r.options, args)...)
	call.Env = append(call.Env, r.env...)
	call.Stdin, call.Stdout, call.Stderr, call.Limit = stdin, stdout, &stderr, r.git.Limits.Build
	code, err := program.Run(ctx, call)
	if err == nil && code != 0 {
		err = fault.New(program.Failed, "`git %s` failed: %w", args[0], exitError{code, stderr.Summary()}).Next("Fix that and try again.")
	}
	return err
}

// exitError is git's exit code, and the end of what it printed.
type exitError struct {
	code    int
	message string
}

func (e exitError) Error() string { return e.message }

func isExit(err error, code int) bool {
	exit, ok := errors.AsType[exitError](err)
	return ok && exit.code == code
}

// maxListing limits what is held in memory of git's output. It is room for about a million paths.
const maxListing = 128 << 20

// listing fails a write that would take it past maxListing, which ends the git that is writing.
type listing struct {
	text     strings.Builder
	tooLarge error
}

func (l *listing) Write(p []byte) (int, error) {
	if l.text.Len()+len(p) > maxListing {
		l.tooLarge = fault.New(fault.TooLarge, "git listed more than %d MiB of paths", maxListing>>20).Next("Add generated folders to .gitignore.")
		return 0, l.tooLarge
	}
	return l.text.Write(p)
}

// readWithInput runs git on some input, and returns its output without the last line feed.
func (r repository) readWithInput(ctx context.Context, input string, args ...string) (string, error) {
	var output listing
	err := r.stream(ctx, strings.NewReader(input), &output, args...)
	if output.tooLarge != nil {
		return "", output.tooLarge
	}
	return strings.TrimSuffix(output.text.String(), "\n"), err
}

func (r repository) read(ctx context.Context, args ...string) (string, error) {
	return r.readWithInput(ctx, "", args...)
}

func (r repository) run(ctx context.Context, args ...string) error {
	return r.stream(ctx, nil, nil, args...)
}

// lookUp is read for a question that git answers with a failure if there is no such thing. It then returns "".
func (r repository) lookUp(ctx context.Context, args ...string) string {
	output, err := r.read(ctx, args...)
	if err != nil {
		return ""
	}
	return output
}

// resolve returns the hash of a revision, or "" if there is no such revision.
func (r repository) resolve(ctx context.Context, revision string) string {
	return r.lookUp(ctx, "rev-parse", "--quiet", "--verify", revision)
}

// treeOf returns the tree of a commit, or the empty tree if commit is "".
func (r repository) treeOf(ctx context.Context, commit string) (string, error) {
	if commit == "" {
		return r.read(ctx, "mktree")
	}
	return r.read(ctx, "rev-parse", "--verify", commit+"^{tree}")
}

// splitNUL splits the output that git gives with -z.
func splitNUL(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}
