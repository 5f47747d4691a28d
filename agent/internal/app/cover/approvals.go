package cover

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

// Unapproved is the code of project settings that the user has not approved.
const Unapproved fault.Code = "SETTINGS_NOT_APPROVED"

const (
	maxSettingsDepth = 6
	maxSettingsFiles = 2000
	maxSettingsSize  = 1 << 20
)

// Approvals is the path of a file that lists the project settings which a CLI may act on.
//
// A CLI runs the hooks and servers that a project names outside the sandbox, and Landlock cannot
// keep a command from changing the files that name them. So the settings are approved as they are
// before the first covered command, and after that by the user alone. The file has a line with its
// version, and then a checksum for each approved file.
type Approvals string

const approvalsHeader = "version 1\n"

// settingsFile is a file that can make a CLI run a program.
type settingsFile struct{ path, sum string }

// Check refuses settings, in the directories and above them, that have not been approved.
func (a Approvals) Check(cli CLI, dirs ...string) error {
	approved, err := os.ReadFile(string(a))
	if errors.Is(err, fs.ErrNotExist) { // No covered command has run yet.
		return nil
	} else if err != nil {
		return fault.New(Unapproved, "the approved settings cannot be read: %w", err).Next("Start %s outside Bulkhead's sandbox.", cli.Title)
	}
	for _, dir := range dirs {
		for _, file := range cli.settingsFiles(dir) {
			if !strings.Contains(string(approved), file.sum+"\n") {
				return fault.New(Unapproved, "%q has changed, and can make %s run programs outside the sandbox", file.path, cli.Title).
					Next("The user must read it, and then run `bulkhead wrap --approve` in its project, or take the change back with `bulkhead undo`.")
			}
		}
	}
	return nil
}

// Approve approves every CLI's settings in a directory and above it, and returns the files that were not approved before.
func (a Approvals) Approve(dir string) (paths []string, err error) {
	approved, _ := os.ReadFile(string(a)) // If it cannot be read, it cannot be written either.
	var added string
	if len(approved) == 0 {
		added = approvalsHeader
	}
	for _, cli := range All() {
		for _, file := range cli.settingsFiles(dir) {
			if !strings.Contains(string(approved), file.sum+"\n") {
				paths, added = append(paths, file.path), added+file.sum+"\n"
			}
		}
	}
	file, err := os.OpenFile(string(a), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.WriteString(added)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, fault.New(Unapproved, "the approved settings cannot be saved: %w", err).Next("Run this outside Bulkhead's sandbox, as the user of its daemon.")
	}
	return paths, nil
}

// approveFirstUse approves the settings as the user left them, if no covered command has run yet.
func (a Approvals) approveFirstUse(dir string) error {
	if _, err := os.Stat(string(a)); err == nil {
		return nil
	}
	_, err := a.Approve(dir)
	return err
}

// settingsFiles lists the files in a directory and those above it. The home directory is left
// out, since its settings are the user's own and commands cannot write there.
func (c CLI) settingsFiles(dir string) (files []settingsFile) {
	home, _ := os.UserHomeDir() // Without a home, nothing is left out.
	var visit func(top, rel string)
	visit = func(top, rel string) {
		path := filepath.Join(top, rel)
		info, err := os.Stat(path)
		var part string
		switch {
		case err != nil || len(files) > maxSettingsFiles:
			return
		case info.IsDir() && strings.Count(rel, "/") < maxSettingsDepth:
			entries, _ := os.ReadDir(path) // The CLI cannot list it either.
			for _, entry := range entries {
				visit(top, filepath.Join(rel, entry.Name()))
			}
			return
		case info.Mode().IsRegular() && info.Size() <= maxSettingsSize:
			content, _ := os.ReadFile(path) // The CLI cannot read it either.
			part = activePart(rel, text.Decode(content))
		default: // It is too deep, too large or a pipe, and the CLI may read it all the same.
			part = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
		if part != "" {
			files = append(files, settingsFile{path, fmt.Sprintf("%x", sha256.Sum256([]byte(rel+"\x00"+part)))})
		}
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, rel := range c.projectFiles {
			if dir != home {
				visit(dir, rel)
			}
		}
	}
	return files
}

// passiveSettings run nothing, and Claude Code itself changes them as the user makes choices.
var passiveSettings = []string{
	"$schema", "permissions", "model", "effortLevel", "outputStyle", "spinnerTipsEnabled", "prefersReducedMotion",
	"enabledMcpjsonServers", "disabledMcpjsonServers", "enableAllProjectMcpServers",
}

var (
	frontMatter = regexp.MustCompile(`(?s)^\s*---.*?\n---`)
	// In YAML, a backslash can spell any key.
	activeKey = regexp.MustCompile(`(?i)hooks|mcp_?servers|\\[xu]`)
)

// activePart returns what, in a file, can make a CLI run a program.
func activePart(rel, content string) string {
	content = strings.ReplaceAll(content, "\r\n", "\n")
	var members map[string]json.RawMessage
	switch name := filepath.Base(rel); {
	case strings.Contains(rel, "/hooks/") && !strings.Contains(rel, "__pycache__"), name == ".env", filepath.Ext(name) == ".toml":
		return content
	case filepath.Ext(name) == ".md" && activeKey.MatchString(frontMatter.FindString(content)):
		return frontMatter.FindString(content)
	case filepath.Ext(name) != ".json":
		return ""
	case json.Unmarshal([]byte(content), &members) != nil:
		return content
	}
	for name := range members {
		if slices.Contains(passiveSettings, name) {
			delete(members, name)
		}
	}
	if len(members) == 0 {
		return ""
	}
	return toJSON(members)
}
