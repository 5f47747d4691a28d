// Package devcontainer reads and edits devcontainer.json, finds the settings in it that affect
// the host, and runs the reference CLI on it. It never builds a container itself. Its edits
// only insert text, so comments and layout stay.
package devcontainer

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/internal/fault"
)

// Invalid means that a devcontainer.json cannot be used as it is.
const Invalid fault.Code = "INVALID_DEVCONTAINER"

const (
	byteOrderMark = "\uFEFF"
	maxFileSize   = 1 << 20
)

// Config is a project's devcontainer.json.
type Config struct {
	Folder, Path string
	// HasBOM is whether the file starts with a byte order mark.
	HasBOM bool
	// text is the file without that mark, and root's offsets point into it.
	text []byte
	root hujson.Value
}

// Find returns the path of a folder's devcontainer.json, or "" if it has none. If chosen is
// set, it is that path, relative to the folder. Otherwise Find looks in the order that the
// specification gives.
func Find(folder, chosen string) (string, error) {
	if chosen != "" {
		return filepath.Join(folder, chosen), nil
	}
	for _, name := range []string{".devcontainer/devcontainer.json", ".devcontainer.json"} {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	variants, _ := fs.Glob(os.DirFS(folder), ".devcontainer/*/devcontainer.json") // The pattern is well formed.
	switch len(variants) {
	case 0:
		return "", nil
	case 1:
		return filepath.Join(folder, variants[0]), nil
	}
	return "", fault.New(fault.InvalidArgument, "%s has several configurations: %s", folder, strings.Join(variants, ", ")).
		Next("Choose one with --config.")
}

// FindAndLoad is Find followed by Load. It returns nil for a folder that has no devcontainer.json.
func FindAndLoad(folder, chosen string) (*Config, error) {
	path, err := Find(folder, chosen)
	if path == "" {
		return nil, err
	}
	return Load(folder, path)
}

// Load reads the file at path, which belongs to the project in folder.
func Load(folder, path string) (*Config, error) {
	text, err := readSmallFile(path)
	if err != nil {
		return nil, fault.New(Invalid, "%w", err).Next("Check the file's path and permissions.")
	}
	return parse(folder, path, text)
}

// readSmallFile reads a regular file of at most 1 MiB. A model may have put a pipe or a huge
// file at that path.
func readSmallFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file of at most 1 MiB")}
	}
	return os.ReadFile(path)
}

func parse(folder, path string, file []byte) (*Config, error) {
	config := &Config{Folder: folder, Path: path}
	config.text, config.HasBOM = bytes.CutPrefix(file, []byte(byteOrderMark))
	var err error
	// The parser wants a line feed after a comment on the last line.
	config.root, err = hujson.Parse(append(bytes.Clone(config.text), '\n'))
	if err == nil && config.root.Value.Kind() != '{' {
		err = errors.New("it is not an object")
	}
	if err != nil {
		return nil, fault.New(Invalid, "%s cannot be read: %s", path, strings.TrimPrefix(err.Error(), "hujson: ")).
			Next("Correct it, and save it as UTF-8.")
	}
	return config, nil
}

// resolve returns the absolute form of a path that appears in the file.
func (c *Config) resolve(name string) string {
	name, _ = Scope{Folder: c.Folder}.expand(name)
	// On Windows, filepath.IsAbs is false for a path with a leading slash, though it is outside the project.
	if filepath.IsAbs(name) || path.IsAbs(filepath.ToSlash(name)) {
		return filepath.Clean(name)
	}
	return filepath.Join(filepath.Dir(c.Path), name)
}

// WorkspaceFolder returns where the file says to work in the container, or "" if it does not.
func (c *Config) WorkspaceFolder() string {
	value, _ := member(c.root, "workspaceFolder")
	dir, _ := Scope{Folder: c.Folder, HostEnv: os.Environ()}.expand(textOf(value))
	return dir
}

// Network returns the network that runArgs name, or "" if they name none.
func (c *Config) Network() string { return c.runArg("--network", "--net") }

// LimitsMemory reports whether runArgs set a memory limit.
func (c *Config) LimitsMemory() bool { return c.memoryLimit() != "" }

func (c *Config) memoryLimit() string { return c.runArg("--memory", "-m") }

// runArg returns the value that runArgs give a flag under any of its names, or "" if they give none.
func (c *Config) runArg(names ...string) string {
	value, _ := member(c.root, "runArgs")
	args := items(value)
	for i, arg := range args {
		for _, name := range names {
			switch rest, ok := strings.CutPrefix(textOf(arg), name); {
			case ok && rest == "" && i+1 < len(args):
				return textOf(args[i+1])
			// Only a short flag can be joined to its value without "=", as in -m4g.
			case ok && (strings.HasPrefix(rest, "=") || !strings.HasPrefix(name, "--")):
				return strings.TrimPrefix(rest, "=")
			}
		}
	}
	return ""
}
