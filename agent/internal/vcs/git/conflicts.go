package git

import (
	"bufio"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bulkhead/internal/fault"
)

// operationInProgress names the merge, rebase or the like that the repository is in the middle of, or returns "".
func (s *session) operationInProgress() string {
	for _, marker := range []struct{ name, operation string }{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
	} {
		if exists(filepath.Join(s.gitDir, marker.name)) {
			return marker.operation
		}
	}
	// A reftable repository keeps these two among its refs, and not as files.
	if s.installed() && exists(filepath.Join(s.commonDir, "reftable")) {
		for ref, operation := range map[string]string{"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"} {
			if _, err := s.query("show-ref", "--exists", ref); err == nil {
				return operation
			}
		}
	}
	// Between two commits of a series, only the list of remaining steps shows it.
	step, _, _ := strings.Cut(readGitFile(filepath.Join(s.gitDir, "sequencer", "todo")), " ")
	return map[string]string{"pick": "cherry-pick", "revert": "revert"}[step]
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// unmerged returns the files that a short status lists as in conflict.
func unmerged(status string) (names []string) {
	for line := range strings.Lines(status) {
		if slices.Contains([]string{"UU", "AA", "DD", "AU", "UA", "DU", "UD"}, line[:2]) {
			names = append(names, namesIn(line)...)
		}
	}
	return names
}

var (
	conflictMarker = regexp.MustCompile(`(?m)^(<{7,}|>{7,}) `)
	binaryContent  = regexp.MustCompile(`\x00`)
)

// fileMatches reports whether a file's content matches. A file that cannot be read does not.
func (s *session) fileMatches(name string, pattern *regexp.Regexp) bool {
	file, _, err := s.base.Join(name).Open()
	if err != nil {
		return false
	}
	defer file.Close()
	return pattern.MatchReader(bufio.NewReader(file))
}

// checkResolved refuses to commit a conflict that nobody has resolved. A commit
// that takes files from the working tree may include a text file that both sides
// changed, once its markers are gone. Any other conflict leaves no markers, so
// only staging the file shows that it was resolved.
func (s *session) checkResolved(status string, fromWorkTree bool) error {
	var unresolved []string
	for line := range strings.Lines(status) {
		for _, name := range unmerged(line) {
			bothChanged := line[:2] == "UU" || line[:2] == "AA"
			if !fromWorkTree || !bothChanged || s.isHidden(name) || s.fileMatches(name, binaryContent) || s.fileMatches(name, conflictMarker) {
				unresolved = append(unresolved, name)
			}
		}
	}
	if len(unresolved) == 0 {
		return nil
	}
	return fault.New(Conflict, "nothing was committed, because these files have unresolved conflicts: %s", s.nameFiles(unresolved)).
		Next("Edit each to what it should hold, with no conflict markers, and stage it with %s.", StageFiles)
}

// noteMarkers warns of files that were marked as resolved with their conflict markers still in them.
func (s *session) noteMarkers(status string) {
	marked := slices.DeleteFunc(unmerged(status), func(name string) bool { return s.isHidden(name) || !s.fileMatches(name, conflictMarker) })
	if len(marked) > 0 {
		s.notice("These files still hold conflict markers, and a commit would include them: %s.", s.nameFiles(marked))
	}
}
