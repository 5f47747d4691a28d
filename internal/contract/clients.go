package contract

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bulkhead/internal/fault"
)

// Client is an MCP client that Bulkhead can write a configuration for.
type Client string

// The clients, as they are named on the command line.
const (
	ClaudeCode    Client = "claude-code"
	ClaudeDesktop Client = "claude-desktop"
	VSCode        Client = "vscode"
	Cursor        Client = "cursor"
	Codex         Client = "codex"
	Gemini        Client = "gemini"
)

// Clients lists them all.
func Clients() []Client { return []Client{ClaudeCode, ClaudeDesktop, VSCode, Cursor, Codex, Gemini} }

// Connection is one way to reach an agent: a stdio Command with its arguments,
// or else the URL of its /mcp route.
type Connection struct {
	Name    string // what the client calls the server
	Command []string
	URL     string
}

// WithTools returns the connection that asks for a set of tools.
func (to Connection) WithTools(set string) Connection {
	switch {
	case set == DefaultTools:
	case to.URL != "":
		to.URL += "?" + ToolsParameter + "=" + set
	default:
		to.Command = append(slices.Clip(to.Command), "--tools", set)
	}
	return to
}

// MaxServerName keeps a server's name plus a tool's name within what clients
// take. Cursor hides a tool when the two reach 60 characters, and Claude Code
// joins them as mcp__SERVER__TOOL, which model APIs limit to 64.
const MaxServerName = 31

// ServerName is what a client calls a workspace's agent. A name that is too long
// is cut, and ends in a hash so that two workspaces still differ.
func ServerName(workspace string) string {
	name := "bulkhead-" + strings.ReplaceAll(workspace, ".", "-")
	if len(name) <= MaxServerName {
		return name
	}
	hash := fmt.Sprintf("-%.3x", sha256.Sum256([]byte(workspace)))
	return strings.TrimRight(name[:MaxServerName-len(hash)], "-") + hash
}

// Snippet is a client's configuration.
type Snippet struct {
	Client Client `json:"client"`
	Where  string `json:"where"` // what to do with Text
	Text   string `json:"text"`
}

// Snippet gives the command line or the JSON that connects the client.
func (c Client) Snippet(to Connection) (Snippet, error) {
	const terminal = "Run this in a terminal"
	command := func(byURL, byStdio []string) (Snippet, error) {
		if to.URL != "" {
			return Snippet{c, terminal, ShellLine(byURL)}, nil
		}
		return Snippet{c, terminal, ShellLine(slices.Concat(byStdio, to.Command))}, nil
	}
	switch c {
	case ClaudeCode:
		return command([]string{"claude", "mcp", "add", "--transport", "http", to.Name, to.URL}, []string{"claude", "mcp", "add", to.Name, "--"})
	case Codex:
		return command([]string{"codex", "mcp", "add", to.Name, "--url", to.URL}, []string{"codex", "mcp", "add", to.Name, "--"})
	case Gemini:
		entry := to.entry()
		entry.HTTPURL, entry.URL = entry.URL, ""
		return clientFile{MCPServers: map[string]serverEntry{to.Name: entry}}.snippet(c, "~/.gemini/settings.json")
	case Cursor:
		return clientFile{MCPServers: map[string]serverEntry{to.Name: to.entry()}}.snippet(c, "~/.cursor/mcp.json")
	case VSCode:
		entry := to.entry()
		if entry.Type = "stdio"; to.URL != "" {
			entry.Type = "http"
		}
		return clientFile{Servers: map[string]serverEntry{to.Name: entry}}.snippet(c, `the file that "MCP: Open User Configuration" shows`)
	case ClaudeDesktop:
		if to.URL != "" {
			return Snippet{}, fault.New(fault.InvalidArgument, "Claude Desktop reaches a local server only over stdio").Next("Run `hostctl config claude-desktop` on the host.")
		}
		return clientFile{MCPServers: map[string]serverEntry{to.Name: to.entry()}}.snippet(c, "claude_desktop_config.json")
	}
	var names []string
	for _, known := range Clients() {
		names = append(names, string(known))
	}
	return Snippet{}, fault.New(fault.InvalidArgument, "%q is not a known client", c).Next("Use one of: %s.", strings.Join(names, ", "))
}

type serverEntry struct {
	Type    string   `json:"type,omitempty"`
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	URL     string   `json:"url,omitempty"`
	HTTPURL string   `json:"httpUrl,omitempty"`
}

func (to Connection) entry() serverEntry {
	if to.URL != "" {
		return serverEntry{URL: to.URL}
	}
	return serverEntry{Command: to.Command[0], Args: to.Command[1:]}
}

type clientFile struct {
	MCPServers map[string]serverEntry `json:"mcpServers,omitempty"`
	Servers    map[string]serverEntry `json:"servers,omitempty"`
}

func (f clientFile) snippet(c Client, file string) (Snippet, error) {
	text, err := json.MarshalIndent(f, "", "  ")
	return Snippet{c, "Merge this into " + file, string(text)}, err
}

// ShellLine joins words so that a POSIX shell reads each back unchanged.
// shellquote.Join will not do: it leaves a # bare, which starts a comment.
func ShellLine(words []string) string {
	plain := regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plain.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
