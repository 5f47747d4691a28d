package agentcli

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tailscale/hujson"

	"bulkhead/internal/fault"
)

// serverList is how Claude Code's and Gemini CLI's settings define MCP servers.
type serverList struct {
	ByName map[string]json.RawMessage `json:"mcpServers"`
}

// userServers returns the definitions of the named servers from a file of the user's, which is
// under their home directory unless a variable names another.
func (c CLI) userServers(names []string, variable, file string) (map[string]json.RawMessage, error) {
	chosen := map[string]json.RawMessage{}
	if len(names) == 0 {
		return chosen, nil
	}
	home, _ := os.UserHomeDir() // Without a home, there is no server to find.
	path := filepath.Join(cmp.Or(os.Getenv(variable), home), file)
	var all serverList
	text, err := os.ReadFile(path)
	if err == nil {
		text, err = hujson.Standardize(text)
	}
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.InvalidSetting, "your MCP servers cannot be read from %s: %w", path, err).Next("Check that `%s mcp list` works.", c.Name)
	}
	for _, name := range names {
		if chosen[name] = all.ByName[name]; chosen[name] == nil {
			return nil, c.noSuchServer(name)
		}
	}
	return chosen, nil
}

func (c CLI) noSuchServer(name string) error {
	return fault.New(fault.NotFound, "your own settings for %s have no MCP server named %q", c.Title, name).
		Next("Give a name that `%s mcp list` shows outside any project.", c.Name)
}
