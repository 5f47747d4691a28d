package statedir

import (
	"crypto/rand"
	"encoding/json"
	"path/filepath"

	"bulkhead/agent/internal/fs/lockfile"
)

// serversDir has a lock file for each foreground server that is running.
const serversDir = "servers-v1"

// Server is what another process needs to print a foreground server's URL.
type Server struct {
	Address string   `json:"address"`
	Roots   []string `json:"roots"`
	NoAuth  bool     `json:"noAuth,omitempty"`
	Strict  bool     `json:"strict,omitempty"`
	// CustomToken means that the user chose the server's token, which is not stored.
	CustomToken bool `json:"ownToken,omitempty"`
}

// RegisterServer makes Servers report the server until the returned file is removed.
func (d Dir) RegisterServer(server Server) (*lockfile.File, error) {
	content, _ := json.Marshal(server) // Strings always encode.
	return lockfile.Create(filepath.Join(d.Join(serversDir), rand.Text()), content)
}

// Servers lists the foreground servers that are running.
func (d Dir) Servers() (servers []Server) {
	files, _ := lockfile.List(d.Join(serversDir)) // An unreadable directory is treated as empty.
	for _, file := range files {
		var server Server
		if file.Stale {
			file.Remove()
		} else if json.Unmarshal(file.Content, &server) == nil {
			servers = append(servers, server)
		}
	}
	return servers
}
