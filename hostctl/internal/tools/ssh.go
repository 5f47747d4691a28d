package tools

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

type sshArgs struct {
	nameArgs
	Command string `json:"command,omitempty" doc:"Shell text to run in the workspace's folder; without it, only checks that the workspace can be reached"`
	Timeout int    `json:"timeout,omitempty" default:"600000" min:"1" max:"3600000" doc:"Milliseconds after which the command and its children are ended"`
}

type sshResult struct {
	outcome
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	ExitCode int    `json:"exitCode"`
}

func (s *Service) sshTool() mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name: "devpod_ssh", Effect: mcpserver.Changes, OpenWorld: true,
		Description: "Run a command in a running workspace, as its user. Returns the exit code and the last 8 KiB of each stream.",
	}, s.ssh)
}

func (s *Service) ssh(ctx context.Context, _ *mcpserver.Call, args sshArgs) (mcpserver.Reply, error) {
	w, err := s.Host.Find(ctx, args.Name)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	inside, err := w.Inside()
	if err != nil {
		return mcpserver.Reply{}, err
	}
	stop, err := s.Host.ServeNetwork(ctx, w)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	defer stop()
	limit := time.Duration(args.Timeout) * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fault.New(program.TimedOut, "the command was ended after %v", limit).Next("Give it a larger timeout."))
	defer cancel()

	var stdout, stderr program.Tail
	code, err := inside.Exec(ctx, guest.Command{Argv: []string{"sh", "-c", cmp.Or(args.Command, ":")}, Stdout: &stdout, Stderr: &stderr})
	result := sshResult{Stdout: tailText(&stdout), Stderr: tailText(&stderr), ExitCode: code}
	result.Name, result.Output = w.Name, result.Stdout
	if err != nil && result.Stdout+result.Stderr != "" {
		return mcpserver.Reply{Notices: []string{"Its output up to then:\n" + result.Stdout + result.Stderr}}, err
	} else if err != nil {
		return mcpserver.Reply{}, err
	}
	if result.Message = fmt.Sprintf("The command exited with %d.", code); args.Command == "" && code == 0 {
		result.Message = "The workspace can be reached."
	}
	return mcpserver.JSON(result)
}

func tailText(stream *program.Tail) string {
	text, dropped := stream.Text()
	if dropped > 0 {
		return fmt.Sprintf("[%d earlier bytes are left out; send the output to a file to read it all]\n%s", dropped, text)
	}
	return text
}
