package guest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Client makes hostctl's own calls to the agent's coding tools, one at a time.
type Client struct {
	stream  *Stream
	replies *json.Decoder
	limits  program.Limits
}

// NewClient connects to the agent. The audit log has the client's calls under its name.
func (g Guest) NewClient(ctx context.Context, name string) (*Client, error) {
	stream, err := g.Connect(ctx, contract.CodingTools)
	if err != nil {
		return nil, err
	}
	c := &Client{stream: stream, replies: json.NewDecoder(io.LimitReader(stream, program.MaxOutput)), limits: g.Limits}
	_, err = c.request(ctx, "initialize", fmt.Sprintf(`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":%q,"version":%q}}`, name, contract.Version))
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close disconnects from the agent.
func (c *Client) Close() { c.stream.stop() }

// request returns the text of a result, or "" if the agent answers with an error.
func (c *Client) request(ctx context.Context, method, params string) (string, error) {
	ctx, cancel := program.WithTimeout(ctx, c.limits.Query, "the agent")
	defer cancel()
	defer context.AfterFunc(ctx, c.Close)()

	var reply struct {
		ID     int
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	_, err := fmt.Fprintf(c.stream, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
	for err == nil && reply.ID == 0 { // A notification has no id.
		err = c.replies.Decode(&reply)
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", fault.New(AgentFailed, "the agent did not answer: %w", err).Next("`hostctl logs --container` may say why.")
	case reply.Result.IsError || len(reply.Result.Content) == 0:
		return "", nil
	}
	return reply.Result.Content[0].Text, nil
}

// In file_read's text, each line follows its number, and a last line in brackets gives the file's length.
var (
	lineNumber = regexp.MustCompile(`(?m)^\d+\t`)
	wholeFile  = regexp.MustCompile(`\n\[[^\n;]* in all\]$|^\[The file is empty\.\]$`)
)

// ReadFile returns as much of a text file as fits in one reply, with a last line that says how
// to read on. It returns "" if the file is missing, or the agent refuses to read it.
func (c *Client) ReadFile(ctx context.Context, path string) (string, error) {
	quoted, _ := json.Marshal(path) // A string always encodes.
	text, err := c.request(ctx, "tools/call", fmt.Sprintf(`{"name":"file_read","arguments":{"file_path":%s}}`, quoted))
	return strings.TrimSpace(lineNumber.ReplaceAllString(wholeFile.ReplaceAllString(text, ""), "")), err
}

// Job is a command that runs in the background.
type Job struct {
	ID      string   `json:"jobId"`
	Command string   `json:"command"`
	Ports   []uint16 `json:"ports,omitempty"`
}

// RunningJobs lists the jobs that have not ended. An agent without a shell has none.
func (c *Client) RunningJobs(ctx context.Context) ([]Job, error) {
	running := []Job{}
	text, err := c.request(ctx, "tools/call", `{"name":"job_output","arguments":{}}`)
	if text == "" {
		return running, err
	}
	var list struct {
		Jobs []struct {
			Job
			State string
		}
	}
	err = json.Unmarshal([]byte(text), &list)
	for _, job := range list.Jobs {
		if job.State == "running" {
			running = append(running, job.Job)
		}
	}
	return running, err
}
