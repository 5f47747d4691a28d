package git

import (
	"context"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"bulkhead/internal/fault"
)

// role is what an option of `git log` does.
type role int

const (
	unknown    role = iota
	selects         // chooses commits
	searches        // chooses commits by what their files hold
	formats         // changes how a commit is printed
	showsFiles      // prints names or content
)

// logOption returns the role of each option that a client may pass. Any other
// option might write a file, run a program or read outside the roots. If
// needsValue is set, the option's value may be the next word.
func logOption(name string) (_ role, needsValue bool) {
	switch name {
	case "-n", "--max-count", "--skip", "--since", "--after", "--until", "--before", "--author", "--committer", "--grep", "--diff-filter":
		return selects, true
	case "--all", "--branches", "--tags", "--remotes", "--merges", "--no-merges", "--first-parent", "--reverse", "--follow", "--not",
		"--topo-order", "--date-order", "--author-date-order", "--ancestry-path", "--cherry-pick", "--left-only", "--right-only", "--no-walk",
		"--simplify-by-decoration", "--full-history", "--all-match", "--invert-grep", "-i", "--regexp-ignore-case", "-E", "--extended-regexp",
		"-F", "--fixed-strings", "--pickaxe-regex", "-M", "--find-renames", "--no-renames":
		return selects, false
	case "-S", "-G":
		return searches, true
	case "--date":
		return formats, true
	case "--oneline", "--pretty", "--format", "--graph", "--decorate", "--no-decorate", "--abbrev-commit", "--no-abbrev-commit", "--abbrev",
		"--relative-date", "--parents", "--left-right", "--no-color", "-s", "--no-patch", "-w", "--ignore-all-space":
		return formats, false
	case "-p", "-u", "--patch", "-U", "--unified", "--stat", "--shortstat", "--numstat", "--name-only", "--name-status", "--summary", "--word-diff":
		return showsFiles, false
	}
	return unknown, false
}

// logRequest is a client's arguments to `git log`, checked and sorted.
type logRequest struct {
	selection  []string // options and revisions, in their order
	display    []string
	paths      []string
	searches   []string // kept apart from selection, because a match reveals a file's content
	readsFiles bool
}

// maxLogArgs bounds the arguments, each word of which may cost a run of git.
const maxLogArgs = 16 << 10

func (s *session) parseLog(line string) (logRequest, error) {
	var req logRequest
	if len(line) > maxLogArgs {
		return req, fault.New(fault.TooLarge, "args has %d bytes, and the limit is %d", len(line), maxLogArgs).Next("Name fewer revisions or paths.")
	}
	words, err := shellquote.Split(line)
	if err != nil {
		return req, fault.New(fault.InvalidArgument, "cannot split args into words: %w", err).Next("Quote them as for a shell.")
	}
	if end := slices.Index(words, "--"); end >= 0 {
		words, req.paths = words[:end], slices.Clone(words[end+1:])
	}
	for len(words) > 0 {
		word := words[0]
		switch words = words[1:]; {
		case strings.HasPrefix(word, "-"):
			words, err = req.addOption(word, words)
		case s.isPathOnly(word):
			req.paths = append(req.paths, word)
		default:
			req.selection, err = append(req.selection, word), checkRevision(word)
		}
		if err != nil {
			return req, err
		}
	}
	return req, nil
}

// isPathOnly reports whether a word before "--" names a file and no revision.
func (s *session) isPathOnly(word string) bool {
	path, err := s.resolve(word)
	if err != nil {
		return false
	}
	if _, err := path.Lstat(); err != nil {
		return false
	}
	_, err = s.query("rev-parse", "--quiet", "--verify", word+"^{commit}")
	return err != nil
}

// addOption joins an option to its value, so that git cannot take the value
// for another option. It returns the words that are left.
func (r *logRequest) addOption(word string, rest []string) ([]string, error) {
	name, _, hasValue := strings.Cut(word, "=")
	joiner := "="
	if count := word[1:]; count != "" && strings.Trim(count, "0123456789") == "" {
		name, word, hasValue = "-n", "-n"+count, true
	} else if len(word) >= 2 && strings.ContainsAny(word[1:2], "nSGUM") {
		name, hasValue, joiner = word[:2], len(word) > 2, ""
	}
	does, needsValue := logOption(name)
	if does == unknown {
		return nil, fault.New(fault.InvalidArgument, "git log's option %q is not allowed here", word).
			Next("Use options that choose or format commits, such as -n, --oneline, --format, --graph, --since, --author, --grep, -S, --stat and -p.")
	}
	if needsValue && !hasValue {
		if len(rest) == 0 || rest[0] == "" {
			return nil, fault.New(fault.InvalidArgument, "%s has no value", name).Next("Give one after it.")
		}
		word, rest = word+joiner+rest[0], rest[1:]
	}
	switch does {
	case selects:
		r.selection = append(r.selection, word)
	case searches:
		r.searches = append(r.searches, word)
	default:
		r.display = append(r.display, word)
	}
	r.readsFiles = r.readsFiles || does == searches || does == showsFiles
	return rest, nil
}

// maxCheckedCommits bounds the commits whose files are checked for hidden ones,
// unless the client asks for a number. More than that do not fit in a reply.
const maxCheckedCommits = "--max-count=1000"

// Log returns history. args are options, revisions and paths, quoted as for a shell.
func (c *Client) Log(ctx context.Context, call Call, args string) (Output, error) {
	return c.inRepository(ctx, call, reading, func(s *session) (string, error) {
		req, err := s.parseLog(args)
		if err != nil {
			return "", err
		}
		log := page{room: call.Budget}
		if s.installed() {
			err = s.log(req, &log)
		} else {
			err = s.builtinLog(req, &log)
		}
		if err != nil {
			return "", err
		}
		text, _, complete := log.text()
		if !complete {
			s.notice("The log goes on. Get the rest with --skip=N, or ask for less with -n, --oneline or paths.")
		}
		return text, nil
	})
}

func (s *session) log(req logRequest, to *page) error {
	specs, err := s.pathspecs(req.paths)
	if err != nil {
		return err
	}
	args := []string{"log", "--no-ext-diff", "--relative"}
	if req.readsFiles && !slices.Contains(req.selection, "--reverse") {
		args = append(args, maxCheckedCommits)
	}
	args = append(args, req.selection...)
	follows := slices.Contains(req.selection, "--follow")
	if follows && !s.insideRoots() {
		return fault.New(Refused, "--follow could trace a file to outside the roots, since the repository's top is above them").Next("Leave out --follow.")
	}
	names := []string{"--raw", "-z", "--format=", "--no-show-signature"}
	switch {
	case req.readsFiles && follows:
		// --follow takes a single path, so nothing can be excluded. The file's whole history is checked instead.
		seen := hiddenFilter{base: s.base}
		if err = s.stream(&seen, slices.Concat(args, names, []string{"--max-count=-1", "--"}, specs)...); len(seen.hidden) > 0 {
			err = cannotHide()
		}
	case req.readsFiles:
		var hidden []string
		// After a search there is no count, which would reveal that a hidden file matched.
		if specs, hidden, err = s.streamWithoutHidden(slices.Concat(args, req.searches, names), specs, nil); len(req.searches) == 0 {
			s.noteHidden(len(hidden))
		}
	}
	if err != nil {
		return err
	}
	return s.stream(to, slices.Concat(args, req.searches, req.display, []string{"--"}, specs)...)
}
