package devcontainer

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// Scope holds the values of the specification's ${variables}. A variable that has no value
// here is left as it was written.
type Scope struct {
	// Folder is the project on the host, and Dir the workspace's folder in the container.
	Folder, Dir string
	// HostEnv and ContainerEnv are NAME=value.
	HostEnv, ContainerEnv []string
}

// variable matches ${KIND}, ${KIND:NAME} and ${KIND:NAME:DEFAULT}.
var variable = regexp.MustCompile(`\$\{(\w+)(?::([^}:]*))?(?::([^}]*))?\}`)

// expand replaces the variables in text, and reports whether all of them had a value.
func (s Scope) expand(text string) (expanded string, complete bool) {
	complete = true
	expanded = variable.ReplaceAllStringFunc(text, func(written string) string {
		parts := variable.FindStringSubmatch(written)
		if value, known := s.value(parts[1], parts[2], parts[3]); known {
			return value
		}
		complete = false
		return written
	})
	return expanded, complete
}

func (s Scope) value(kind, name, fallback string) (value string, known bool) {
	switch kind {
	case "localWorkspaceFolder":
		return s.Folder, s.Folder != ""
	case "localWorkspaceFolderBasename":
		return filepath.Base(s.Folder), s.Folder != ""
	case "containerWorkspaceFolder":
		return s.Dir, s.Dir != ""
	case "containerWorkspaceFolderBasename":
		return path.Base(s.Dir), s.Dir != ""
	case "localEnv", "env":
		return lookUp(s.HostEnv, name, fallback), s.HostEnv != nil
	case "containerEnv":
		return lookUp(s.ContainerEnv, name, fallback), s.ContainerEnv != nil
	}
	return "", false
}

func lookUp(environment []string, name, fallback string) string {
	for _, entry := range environment {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return fallback
}
