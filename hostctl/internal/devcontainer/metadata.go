package devcontainer

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The labels by which VS Code and the reference CLI know their containers.
const (
	FolderLabel   = "devcontainer.local_folder"
	ConfigLabel   = "devcontainer.config_file"
	MetadataLabel = "devcontainer.metadata"
)

// Metadata is what a dev container's label says about working in it.
type Metadata struct {
	RemoteUser string
	// RemoteEnv is NAME=value, without the values that depend on the host.
	RemoteEnv []string
	// HasStartHook is whether a postStartCommand should follow each start.
	HasStartHook bool
}

var containerValue = regexp.MustCompile(`\$\{containerEnv:([^}:]+):?([^}]*)\}`)

// ReadMetadata reads the label of a container that has this environment. The
// label is a list in which later entries win, or a single entry.
func ReadMetadata(label string, environment []string) Metadata {
	var entries []struct {
		RemoteUser       string
		RemoteEnv        map[string]string
		PostStartCommand json.RawMessage
	}
	if !strings.HasPrefix(strings.TrimSpace(label), "[") {
		label = "[" + label + "]"
	}
	_ = json.Unmarshal([]byte(label), &entries) // A label that cannot be read says nothing.

	var metadata Metadata
	remote := map[string]string{}
	for _, entry := range entries {
		metadata.RemoteUser = cmp.Or(entry.RemoteUser, metadata.RemoteUser)
		metadata.HasStartHook = metadata.HasStartHook || entry.PostStartCommand != nil
		maps.Copy(remote, entry.RemoteEnv)
	}
	for _, name := range slices.Sorted(maps.Keys(remote)) {
		value := containerValue.ReplaceAllStringFunc(remote[name], func(reference string) string {
			parts := containerValue.FindStringSubmatch(reference)
			for _, variable := range environment {
				if value, ok := strings.CutPrefix(variable, parts[1]+"="); ok {
					return value
				}
			}
			return parts[2]
		})
		if value != "" && !strings.Contains(value, "${") {
			metadata.RemoteEnv = append(metadata.RemoteEnv, name+"="+value)
		}
	}
	return metadata
}
