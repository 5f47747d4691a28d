package devcontainer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// The labels by which VS Code and the reference CLI know their containers.
const (
	FolderLabel   = "devcontainer.local_folder"
	ConfigLabel   = "devcontainer.config_file"
	MetadataLabel = "devcontainer.metadata"
)

// Metadata is the part of a dev container's metadata label that hostctl uses.
type Metadata struct {
	RemoteUser string
	// RemoteEnv is NAME=value, without the values that take the host's variables.
	RemoteEnv []string
	// HasStartHook is whether a postStartCommand should follow each start.
	HasStartHook bool
	// RequiredMemory is the largest hostRequirements.memory, in bytes.
	RequiredMemory int64
}

// ReadMetadata reads a container's label, which is a list in which later
// entries win, or a single entry. Its variables are stored unexpanded.
func ReadMetadata(label string, scope Scope) Metadata {
	var entries []struct {
		RemoteUser string
		// A null removes the value of an earlier entry.
		RemoteEnv        map[string]*string
		PostStartCommand *json.RawMessage
		HostRequirements struct{ Memory string }
	}
	if !strings.HasPrefix(strings.TrimSpace(label), "[") {
		label = "[" + label + "]"
	}
	_ = json.Unmarshal([]byte(label), &entries) // A malformed label counts as empty.

	var metadata Metadata
	remote := map[string]*string{}
	for _, entry := range entries {
		if user, complete := scope.expand(entry.RemoteUser); complete && user != "" {
			metadata.RemoteUser = user
		}
		metadata.HasStartHook = metadata.HasStartHook || entry.PostStartCommand != nil
		metadata.RequiredMemory = max(metadata.RequiredMemory, parseSize(entry.HostRequirements.Memory))
		maps.Copy(remote, entry.RemoteEnv)
	}
	// Host variables are not expanded in remoteEnv. They often hold secrets, and every command would see them.
	scope.HostEnv = nil
	for _, name := range slices.Sorted(maps.Keys(remote)) {
		if remote[name] == nil {
			continue
		}
		if value, complete := scope.expand(*remote[name]); complete {
			metadata.RemoteEnv = append(metadata.RemoteEnv, name+"="+value)
		}
	}
	return metadata
}
