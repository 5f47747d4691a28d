// Package tools declares the devpod_* tools of `hostctl serve`. Their caller is
// a model: it gets only the folders that were allowed, can trust no project,
// and never sees a provider's options.
package tools

import (
	"context"
	"io"
	"slices"
	"sync"

	"bulkhead/agent/mcpserver"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
)

// Service is what the tools work on.
type Service struct {
	Host *workspace.Host
	// Template has the settings of every creation, which a client cannot change.
	Template workspace.Request
	// Lifetime ends when the server is asked to.
	Lifetime context.Context

	// creating is held for reading by each creation. Unlike a WaitGroup, it may
	// be taken while Wait is under way.
	creating sync.RWMutex
}

// Wait returns once every creation has finished or been undone.
func (s *Service) Wait() {
	s.creating.Lock()
	defer s.creating.Unlock()
}

// Tools declares all nine.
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

// acting runs a change, with its progress sent to the client and kept for the result.
func acting(call *mcpserver.Call, name string, act func(workspace.Console) (message string, err error)) (mcpserver.Reply, error) {
	var log program.Tail
	progress := &program.Lines{Each: func(line []byte) { call.Progress(string(line)) }}
	message, err := act(workspace.Console{Progress: io.MultiWriter(&log, progress)})
	output, _ := log.Text()
	if err != nil && output != "" {
		return mcpserver.Reply{Notices: []string{"The output up to the failure:\n" + output}}, err
	} else if err != nil {
		return mcpserver.Reply{}, err
	}
	return mcpserver.JSON(outcome{Name: name, Message: message, Output: output})
}

func (s *Service) actingOn(ctx context.Context, call *mcpserver.Call, name string,
	act func(workspace.Workspace, workspace.Console) (string, error),
) (mcpserver.Reply, error) {
	w, err := s.find(ctx, name)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	return acting(call, w.Name, func(console workspace.Console) (string, error) { return act(w, console) })
}

// find never falls back on the server's own folder, as the command line does.
func (s *Service) find(ctx context.Context, name string) (workspace.Workspace, error) {
	if err := workspace.RequireName(name); err != nil {
		return workspace.Workspace{}, err
	}
	return s.Host.Find(ctx, name)
}
