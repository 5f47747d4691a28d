package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	"github.com/go-git/go-git/v5/plumbing/transport/server"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

func init() {
	// go-git's own file transport runs git-upload-pack, which is missing whenever
	// go-git is needed. Its table of transports is global, so it is replaced here.
	client.InstallProtocol("file", server.NewClient(localSource{}))
}

type localSource struct{}

func (localSource) Load(at *transport.Endpoint) (storer.Storer, error) {
	repo, err := openBuiltin(at.Path)
	if err != nil {
		return nil, err
	}
	return repo.Storer, nil
}

const fallbackNotice = "git is not installed, so this comes from the built-in fallback (go-git), which knows no filters, line-ending conversion or global ignore rules."

func builtinFailure(verb string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(Failed, "git is not installed, and the built-in fallback's %s failed: %w", verb, err).Next("Ask the user to install git.")
}

func openBuiltin(dir string) (*gogit.Repository, error) {
	return gogit.PlainOpenWithOptions(dir, &gogit.PlainOpenOptions{EnableDotGitCommonDir: true})
}

// prefix returns the path from the top of the repository to the base, ending in a slash. At the top it is "".
func (s *session) prefix() string {
	return strings.TrimPrefix(strings.TrimPrefix(s.base.Abs+"/", s.top), "/")
}

func (s *session) builtinStatus(withBranch bool) (string, error) {
	s.notice(fallbackNotice)
	repo, err := openBuiltin(s.top)
	if err != nil {
		return "", builtinFailure("status", err)
	}
	var changes gogit.Status
	tree, err := repo.Worktree()
	if err == nil {
		changes, err = tree.Status()
	}
	if err != nil {
		return "", builtinFailure("status", err)
	}

	var listing strings.Builder
	if head, err := repo.Reference(plumbing.HEAD, false); withBranch && err == nil && head.Type() == plumbing.SymbolicReference {
		fmt.Fprintf(&listing, "## %s\n", head.Target().Short())
	} else if withBranch {
		listing.WriteString("## HEAD (no branch)\n")
	}
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		name, inside := strings.CutPrefix(path, s.prefix())
		if quoted := strconv.Quote(name); strings.Contains(name, " ") || quoted != `"`+name+`"` {
			name = quoted
		}
		if change := changes[path]; inside && (change.Staging != gogit.Unmodified || change.Worktree != gogit.Unmodified) {
			fmt.Fprintf(&listing, "%c%c %s\n", change.Staging, change.Worktree, name)
		}
	}
	return listing.String(), nil
}

// plainLog is a log request that is simple enough for go-git.
type plainLog struct {
	start   plumbing.Revision
	count   int
	oneline bool
}

func (r logRequest) plain() (plainLog, error) {
	log := plainLog{count: math.MaxInt, oneline: slices.Equal(r.display, []string{"--oneline"})}
	unsupported := needsGit("a log with more than -n, --oneline and one revision")
	if len(r.paths)+len(r.searches) > 0 || (len(r.display) > 0 && !log.oneline) {
		return log, unsupported
	}
	for _, word := range r.selection {
		if n, err := strconv.Atoi(strings.TrimPrefix(strings.TrimPrefix(word, "--max-count="), "-n")); err == nil && word[0] == '-' {
			log.count = n
		} else if word[0] != '-' && log.start == "" && !strings.Contains(word, "..") {
			log.start = plumbing.Revision(word)
		} else {
			return log, unsupported
		}
	}
	if log.start == "" {
		log.start = "HEAD"
	}
	return log, nil
}

func (s *session) builtinLog(req logRequest, to *page) error {
	log, err := req.plain()
	if err != nil {
		return err
	}
	s.notice(fallbackNotice)
	repo, err := openBuiltin(s.top)
	if err != nil {
		return builtinFailure("log", err)
	}
	start, err := repo.ResolveRevision(log.start)
	if err != nil {
		return fault.New(Failed, "%s names no commit: %w", log.start, err).Next("Give an existing branch, or make a first commit.")
	}
	options := gogit.LogOptions{From: *start, Order: gogit.LogOrderCommitterTime}
	if !s.insideRoots() {
		options.PathFilter = func(path string) bool { return strings.HasPrefix(path, s.prefix()) }
	}
	commits, err := repo.Log(&options)
	if err != nil {
		return builtinFailure("log", err)
	}
	return builtinFailure("log", commits.ForEach(func(commit *object.Commit) error {
		if log.count--; log.count < 0 || to.full() {
			return storer.ErrStop
		}
		if subject, _, _ := strings.Cut(commit.Message, "\n"); log.oneline {
			fmt.Fprintf(to, "%.7s %s\n", commit.Hash, subject)
		} else {
			fmt.Fprint(to, commit)
		}
		return s.ctx.Err()
	}))
}

// builtinCache bounds the objects that go-git keeps in the agent's own memory.
const builtinCache = 8 * cache.MiByte

func (s *session) builtinClone(source string, target roots.Path) (string, error) {
	s.notice(fallbackNotice)
	if entries, err := os.ReadDir(target.Abs); len(entries) > 0 || (err != nil && !os.IsNotExist(err)) {
		return "", fault.New(roots.Exists, "%s exists and is not an empty directory", target.Abs).Next("Give another directory.")
	}
	dir, made, err := target.MakeDir()
	if err != nil {
		return "", roots.Explain("create", target.Abs, err)
	}
	defer dir.Close()

	ctx, cancel := context.WithTimeout(s.ctx, writeTimeout)
	defer cancel()
	store := filesystem.NewStorageWithOptions(osfs.New(filepath.Join(target.Abs, ".git")), cache.NewObjectLRU(builtinCache), filesystem.Options{LargeObjectThreshold: 1 << 20})
	if _, err = gogit.CloneContext(ctx, store, osfs.New(target.Abs, osfs.WithBoundOS()), &gogit.CloneOptions{URL: source}); err == nil {
		return fmt.Sprintf("Cloned into '%s'.", target.Abs), nil
	}
	// The directory was empty, so everything in it belongs to the failed clone.
	entries, _ := os.ReadDir(target.Abs)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(target.Abs, entry.Name())))
	}
	for _, parent := range slices.Backward(made) {
		err = errors.Join(err, os.Remove(parent.Abs))
	}
	return "", builtinFailure("clone", err)
}
