// Package trust remembers which of a project's risky settings a person has accepted. An answer
// applies to one project, and only to the settings that were shown.
package trust

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Untrusted means that a person has yet to accept a project's settings.
const Untrusted fault.Code = "UNTRUSTED"

// Finding is one setting that runs code on the host or gives the container access to it.
type Finding struct {
	Setting string `json:"setting"`
	Value   string `json:"value"`
}

// String returns the finding with any control characters escaped.
func (f Finding) String() string { return program.Printable(f.Setting + ": " + f.Value) }

// Ask shows a person the findings in a file, and returns their answer.
type Ask func(file string, findings []Finding) bool

// Store keeps the answers, a file for each project.
type Store struct{ Dir string }

const formatVersion = 1

type answer struct {
	Version  int       `json:"version"`
	Project  string    `json:"project"`
	Accepted []Finding `json:"accepted"`
}

func (s Store) path(project string) string {
	return filepath.Join(s.Dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(project))))
}

// Require returns nil if a person has accepted every finding in a project's file, now or
// earlier. If ask is nil, as it is over MCP, only earlier answers count.
func (s Store) Require(project, file string, findings []Finding, ask Ask) error {
	var before answer
	saved, err := os.ReadFile(s.path(project))
	if err != nil || json.Unmarshal(saved, &before) != nil || before.Version != formatVersion {
		before = answer{}
	}
	if !slices.ContainsFunc(findings, func(f Finding) bool { return !slices.Contains(before.Accepted, f) }) {
		return nil
	}
	if ask == nil || !ask(file, findings) {
		shown := make([]string, len(findings))
		for i, finding := range findings {
			shown[i] = finding.String()
		}
		return fault.New(Untrusted, "%s has settings that reach the host: %s", file, strings.Join(shown, "; ")).
			Next("A person can accept them by running `hostctl up` on it with --trust.")
	}
	saved, err = json.MarshalIndent(answer{Version: formatVersion, Project: project, Accepted: findings}, "", "  ")
	if err == nil {
		err = os.MkdirAll(s.Dir, 0o700)
	}
	if err == nil {
		// The write need not be atomic. A partial file counts as no answer, and the question is asked again.
		err = os.WriteFile(s.path(project), saved, 0o600)
	}
	return err
}
