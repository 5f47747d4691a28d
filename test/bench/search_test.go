package bench

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// searchFixture is an agent whose root holds some copies of Go's source tree.
type searchFixture struct {
	b      *testing.B
	client *Client
	root   string
	copies int
}

// compareWithRipgrep compares a tool with ripgrep, which must print the same lines.
// The last of the flags takes the pattern.
func (s searchFixture) compareWithRipgrep(tool, pattern string, flags ...string) {
	b, root, ripgrep, env := s.b, s.root, rig.Apt(s.b, "ripgrep", "rg"), rig.Environment(s.b)
	var ours, theirs string
	Compare(b, fmt.Sprintf("%s for %s in %d of Go's tree", tool, pattern, s.copies), Milliseconds, 21,
		Timed("bulkhead", 1, func() { ours = s.client.Call(tool, rig.Args{"path": ".", "pattern": pattern}) }),
		Timed("ripgrep", 1, func() {
			cmd := exec.Command(ripgrep, slices.Concat([]string{"--no-config", "--hidden", "--glob", "!.git"}, flags, []string{pattern})...)
			cmd.Dir, cmd.Env = root, env
			out, err := cmd.Output()
			if exit, failed := errors.AsType[*exec.ExitError](err); failed {
				b.Fatalf("ripgrep: %v: %s", err, exit.Stderr)
			}
			theirs = string(out)
		}))
	places := func(output string) (found []string) {
		for line := range strings.Lines(strings.ReplaceAll(output, root+"/", "")) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			found = append(found, strings.Join(fields[:min(2, len(fields))], ":"))
		}
		slices.Sort(found)
		return found
	}
	if a, z := places(ours), places(theirs); len(a) == 0 || !slices.Equal(a, z) {
		b.Fatalf("bulkhead found %d lines and ripgrep %d, or not the same ones", len(a), len(z))
	}
}

func BenchmarkSearch(b *testing.B) {
	for _, copies := range []int{1, 10} {
		root := GoTree(b, copies)
		// Replies are large enough that no search stops early.
		s := searchFixture{b, Dial(b, rig.Command(b, root, "stdio", "--max-reply", "4MiB")), root, copies}
		s.compareWithRipgrep("search_files", "*server*.go", "--files", "--iglob")
		for _, pattern := range []string{
			"SetReadDeadline", "connection reset", "(?i)deadline exceeded", "ErrShortWrite|ErrNoProgress|ErrClosedPipe",
			`\w+Deadline\(`, `^\s*[a-z]{12,} [a-z]{12,}`,
		} {
			s.compareWithRipgrep("search_content", pattern, "--line-number", "--regexp")
		}
		fmt.Printf("\nThe agent's peak after those searches: %.1f MiB\n", Memory(b, s.client.PID, "VmHWM"))
		s.client.Close()
	}
}
