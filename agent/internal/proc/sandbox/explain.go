package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
)

// UnconfinedNotice says why a command ran outside the sandbox. It is empty if the command was
// confined, or if the user has turned the sandbox off.
func (s *Sandbox) UnconfinedNotice(confined bool) []string {
	if confined || s.policy.Mode == Off {
		return nil
	}
	return []string{"This command was not sandboxed: " + s.Status().Reason + "."}
}

// Explain reads what a confined command printed and returns advice if the
// sandbox seems to have stopped it, or "". The kernel reports a denial only to
// the command, as a plain EACCES, so the command's output is the only evidence.
func (s *Sandbox) Explain(output string) string {
	say := s.policy.Names.Sprintf
	if strings.Contains(output, `"no new privileges"`) || strings.Contains(output, "sudo: effective uid is not 0") {
		return say("sudo cannot work in the sandbox. Install system packages in the image, or ask the user to run this or to restart Bulkhead with %s off.", ModeSetting)
	}
	if s.Strict() && deniedSignal.MatchString(output) && s.Status().ABI >= ScopeABI {
		return say("The sandbox lets a command signal only other commands, and not those from before its rules last changed. End one of those with %s.", StopJob)
	}
	var denials []string
	for line := range strings.Lines(output) {
		lower := strings.ToLower(line)
		// A denial by an ssh server lists its methods in brackets. Rust puts the errno there.
		remote := strings.Contains(lower, "permission denied (") && !strings.Contains(lower, "(os error")
		if strings.Contains(lower, "permission denied") && !remote {
			denials = append(denials, line)
		}
	}
	if len(denials) == 0 {
		return ""
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plan == nil {
		return ""
	}
	if s.createCaches {
		s.env.makeCaches(s.caches) // so that a toolchain installed since the start works at the next try
		s.installEnv = nil
	}
	advice := ""
	for _, line := range denials {
		path := lastPath(line)
		if strict := s.explainStrict(output, path); strict != "" {
			return strict
		}
		if path == "" {
			advice = say("If the sandbox denied a write: %s To allow another directory, ask the user to restart Bulkhead with %s DIR.", rule, WritableSetting)
			continue
		}
		switch dir := nearestDirectory(path); {
		case s.plan.allows(dir) || s.plan.allows(path):
		case slices.ContainsFunc(s.policy.Writable, func(w string) bool { return roots.Within(w, path) && !roots.Within(w, dir) }):
			return say("%s covers %s, but the sandbox can grant only a directory that exists. Ask the user to create it.", WritableSetting, path)
		case s.policy.State != "" && roots.Within(s.policy.State, path):
			return "The sandbox keeps Bulkhead's own state from commands."
		case errors.Is(unix.Access(path, unix.R_OK), unix.EACCES): // a denied read is not the sandbox's doing
		case !userMayWrite(path, dir):
			advice = say("This user may not write to %s even outside the sandbox, so %s alone would not help.", path, WritableSetting)
		default:
			advice = say("The sandbox denies writing to %s: %s To allow it, ask the user to restart Bulkhead with %s %q.", path, rule, WritableSetting, dir)
			if roots.Within(dir, s.policy.State) {
				advice += " That would also expose Bulkhead's token and checkpoints, so writing elsewhere is better."
			}
			return advice
		}
	}
	return advice
}

var deniedSignal = regexp.MustCompile(`(?i)kill.*(operation not permitted|EPERM)`)

// explainStrict returns advice if the denial of a path, which may be unknown, is one that only a
// strict sandbox makes.
func (s *Sandbox) explainStrict(output, path string) string {
	say := s.policy.Names.Sprintf
	if !s.Strict() {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil && s.plan.secrets.Covers(resolved) && !s.plan.allows(resolved) {
		return say("The sandbox keeps %s from commands, as it may hold secrets. The user can allow reading it with %s %q.", path, roots.ReadableSetting, path)
	}
	const sockets = "The sandbox lets a command connect only to the Unix sockets of other commands. The user can allow another with %s %s."
	info, err := os.Stat(path)
	switch {
	case s.status.ABI < SocketABI:
	case err == nil && info.Mode().Type() == os.ModeSocket:
		return say(sockets, roots.ReadableSetting, strconv.Quote(path))
	case path == "" && strings.Contains(strings.ToLower(output), "connect"):
		return say(sockets, roots.ReadableSetting, "PATH")
	}
	return ""
}

// userMayWrite reports whether the write would work outside the sandbox.
func userMayWrite(path, dir string) bool {
	return unix.Access(path, unix.W_OK) == nil || unix.Access(dir, unix.W_OK) == nil
}

const rule = "commands may write only to the roots, temporary directories and toolchain caches."

// lastPath returns the last absolute path in an error message. An earlier one
// is usually the program's own name.
func lastPath(line string) string {
	for _, quotes := range []string{"''", `""`, "``", "‘’"} {
		pair := []rune(quotes)
		if open := strings.LastIndex(line, string(pair[0])+"/"); open >= 0 {
			if path, _, closed := strings.Cut(line[open+len(string(pair[0])):], string(pair[1])); closed {
				return filepath.Clean(path)
			}
		}
	}
	path := ""
	for i, word := range strings.Fields(line) {
		if word[0] == '/' && (i > 0 || strings.Count(line, ": ") < 2) {
			path = filepath.Clean(strings.TrimRight(word, ":,."))
		}
	}
	return path
}

// nearestDirectory returns the real path of the deepest directory that exists
// on the way to path, since only that can be granted.
func nearestDirectory(path string) string {
	for ; path != "/"; path = filepath.Dir(path) {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		if info, err := os.Stat(resolved); err == nil && info.IsDir() {
			return resolved
		}
		return filepath.Dir(resolved)
	}
	return path
}
