// Package tools declares the devpod_* tools of `hostctl serve`, and the one that `hostctl run`
// adds. Their caller is a model, so it may use only the allowed folders, cannot mark a project
// as trusted, and never sees the values of a provider's options.
package tools

import (
	"context"
	"io"
	"slices"
	"sync"

	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/mcpserver"
)

// Service holds the state that the tools share.
type Service struct {
	Host      *workspace.Host
	Providers Providers
	// Template has the settings of every creation, which a client cannot change.
	Template workspace.Request
	// Lifetime ends when the server shuts down. A creation runs under it, and not under its call.
	Lifetime context.Context

	// creating is read-locked by each creation, so that Wait can wait for them all. A WaitGroup
	// would not do, because a creation may begin while Wait is waiting.
	creating sync.RWMutex
}

// Wait returns once every creation has finished or been undone.
func (s *Service) Wait() {
	s.creating.Lock()
	defer s.creating.Unlock()
}

// Tools returns the declarations of all the tools.
func (s *Service) Tools() []mcpserver.Tool {
	return slices.Concat(s.workspaceTools(), s.providerTools(), []mcpserver.Tool{s.sshTool()})
}

type nameArgs struct {
	Name string `json:"name" doc:"The workspace's name"`
}

// outcome is the result of a tool that changes something.
type outcome struct {
	Name    string `json:"name"`
	Message string `json:"message"`
	Output  string `json:"output"`
}

// runWithProgress runs a change, with its progress sent to the client and kept for the result.
func runWithProgress(call *mcpserver.Call, name string, act func(workspace.Console) (message string, err error)) (mcpserver.Reply, error) {
	var log program.Tail
	progress := &program.Lines{Each: func(line []byte) { call.Progress(string(line)) }}
	message, err := act(workspace.Console{Progress: io.MultiWriter(&log, progress)})
	if err != nil {
		return failureWithOutput(&log, err)
	}
	output, _ := log.Text()
	return mcpserver.JSON(outcome{Name: name, Message: message, Output: output})
}

func failureWithOutput(log *program.Tail, err error) (mcpserver.Reply, error) {
	if output, _ := log.Text(); output != "" {
		return mcpserver.Reply{Notices: []string{"The output up to the failure:\n" + output}}, err
	}
	return mcpserver.Reply{}, err
}

func (s *Service) runOnWorkspace(ctx context.Context, call *mcpserver.Call, name string,
	act func(workspace.Workspace, workspace.Console) (string, error),
) (mcpserver.Reply, error) {
	w, err := s.Host.Find(ctx, name)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	return runWithProgress(call, w.Name, func(console workspace.Console) (string, error) { return act(w, console) })
}
