package cover

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Client runs inside a CLI's hook, and passes each event on to the daemon.
type Client struct {
	CLI
	// Agent is the path of this program.
	Agent     string
	Approvals Approvals
	// Dial connects to the daemon, and starts it if need be.
	Dial func() (*net.UnixConn, error)
}

// event is what a hook is given. The three CLIs agree on these members.
type event struct {
	Name     string          `json:"hook_event_name"`
	Session  string          `json:"session_id"`
	Dir      string          `json:"cwd"`
	Prompt   string          `json:"prompt"`
	Tool     string          `json:"tool_name"`
	Input    json.RawMessage `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
	// File is the settings file that has changed.
	File string `json:"file_path"`
}

// toolInput has the arguments that matter here, of all the tools.
type toolInput struct {
	Command      string `json:"command"`
	FilePath     string `json:"file_path"`
	NotebookPath string `json:"notebook_path"`
	Path         string `json:"path"`
	DirPath      string `json:"dir_path"`
	Glob         string `json:"glob"`
	Background   bool   `json:"run_in_background"`
}

func (e event) input() (in toolInput) {
	_ = json.Unmarshal(e.Input, &in) // The CLI has checked the arguments against the tool's schema.
	return in
}

// absolute resolves a path as the CLI will.
func (e event) absolute(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path+"/", "~/") {
		path = home + path[1:]
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(e.Dir, path)
}

// withMember returns a JSON object with one member set.
func withMember[T any](object json.RawMessage, name string, value T) json.RawMessage {
	members := membersOf(object)
	members[name] = json.RawMessage(toJSON(value))
	return json.RawMessage(toJSON(members))
}

// membersOf returns an empty map for anything but an object.
func membersOf(object json.RawMessage) (members map[string]json.RawMessage) {
	if json.Unmarshal(object, &members) != nil || members == nil {
		return map[string]json.RawMessage{}
	}
	return members
}

// hookOutput is what a hook can say about a call. Each CLI knows some of the members.
type hookOutput struct {
	Event         string          `json:"hookEventName"`
	Decision      string          `json:"permissionDecision,omitempty"`
	UpdatedInput  json.RawMessage `json:"updatedInput,omitempty"`
	MergedInput   json.RawMessage `json:"tool_input,omitempty"`
	UpdatedOutput json.RawMessage `json:"updatedToolOutput,omitempty"`
	Context       string          `json:"additionalContext,omitempty"`
}

// Hook handles one event. An error means that the CLI must not go on with it.
func (c Client) Hook(in io.Reader, out io.Writer) error {
	var e event
	if err := json.NewDecoder(io.LimitReader(in, maxRequest/2)).Decode(&e); err != nil {
		return fault.New(NotCovered, "the call cannot be read: %w", err).Next("Make a smaller one.")
	}
	r := request{CLI: c.Name, Session: e.Session, Tool: e.Tool, Dir: e.Dir}
	switch e.Name {
	case "ConfigChange":
		return c.Approvals.Check(c.CLI, e.Dir, filepath.Dir(e.File))
	case "UserPromptSubmit", "BeforeAgent":
		if strings.HasPrefix(e.Prompt, "<task-notification>") { // Claude Code sends this itself, when a background task ends.
			return nil
		}
		r.Phase, r.Prompt = prompted, e.Prompt
	case "PreToolUse", "BeforeTool":
		r.Phase, r.Input = before, string(e.Input)
	default:
		r.Phase = after
	}
	if e.Tool == "Skill" || e.Tool == "Agent" { // Either can bring hooks or MCP servers of its own.
		return c.Approvals.Check(c.CLI, e.Dir)
	}
	if r.Phase != prompted && !c.translate(e, &r) {
		return nil
	}
	if r.Command != "" {
		if err := c.beforeCommand(e.Dir); err != nil {
			return err
		}
	}
	answer, err := c.ask(r)
	if err != nil {
		return err
	}
	output := c.respond(c, e, r, answer)
	if output.Context = strings.Join(answer.Notices, "\n"); toJSON(output) == toJSON(hookOutput{}) {
		return nil
	}
	output.Event = e.Name
	_, err = fmt.Fprintf(out, `{"hookSpecificOutput":%s}`, toJSON(output))
	return err
}

func (c Client) beforeCommand(dir string) error {
	if c.Name == "claude" && filepath.Base(os.Getenv(prefixVariable)) != PrefixName {
		return fault.New(NotCovered, "the command would run outside Bulkhead, because a setting has replaced %s", prefixVariable).Next("Ask the user to remove that setting.")
	}
	return c.Approvals.approveFirstUse(dir)
}

// checkLimit is how long the daemon has to check a call. A CLI that gives up on a hook runs
// the call uncovered, and Gemini CLI does so after a minute.
var checkLimit = 50 * time.Second

func (c Client) ask(r request) (reply, error) {
	deadline := time.Now().Add(checkLimit)
	conn, err := c.Dial()
	if err != nil {
		return reply{}, fmt.Errorf("the call was refused, because Bulkhead cannot cover it: %w", err)
	}
	defer conn.Close()
	if r.Phase == before {
		_ = conn.SetDeadline(deadline) // It fails only on a closed connection, as the request then does.
	}
	return ask(conn, r)
}

// Run has the daemon run a command with this process's streams, directory and environment, and returns its exit code.
func (c Client) Run(script string) (int, error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	r := request{Phase: run, CLI: c.Name, Tool: "command", Dir: dir, Script: script, Command: script, Env: os.Environ()}
	if c.Name == "claude" {
		r.Command, r.Shell = readClaudeScript(script)
	}
	answer, err := c.ask(r)
	for _, notice := range answer.Notices {
		fmt.Fprintln(os.Stderr, "bulkhead:", notice)
	}
	return answer.ExitCode, err
}

// throughDaemon rewrites a command so that it goes to Run, for a CLI that has no other way to wrap one.
func (c Client) throughDaemon(command string) string {
	return contract.ShellLine([]string{c.Agent, "hook", c.Name, "--run", command})
}
