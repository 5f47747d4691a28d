package tools

import (
	"context"
	"fmt"

	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/mcpserver"
)

type createArgs struct {
	Name     string `json:"name" doc:"A name of lower-case letters, digits and dashes"`
	Source   string `json:"source" doc:"A git URL, or a folder that the server allows"`
	Provider string `json:"provider,omitempty" doc:"The DevPod provider to run it on"`
	IDE      string `json:"ide,omitempty" doc:"An editor to prepare it for, such as vscode"`
	Branch   string `json:"branch,omitempty" doc:"Work in a clone on this branch, which is made if it does not exist"`
}

type startArgs struct {
	nameArgs
	IDE string `json:"ide,omitempty" doc:"An editor to prepare it for, such as vscode"`
}

type deleteArgs struct {
	nameArgs
	Force bool `json:"force,omitempty" doc:"Delete it even if uncommitted or unpushed work goes with it"`
}

func (s *Service) workspaceTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		mcpserver.Declare(mcpserver.Spec{
			Name:        "devpod_listWorkspaces",
			Description: "List the workspaces, with the state, source, agent and memory of each.",
		}, s.list),
		mcpserver.Declare(mcpserver.Spec{
			Name: "devpod_createWorkspace", Effect: mcpserver.Adds, OpenWorld: true,
			Description: "Create and start a workspace. A build can take minutes, and goes on if the call is cut short: check with devpod_status.",
		}, s.create),
		mcpserver.Declare(mcpserver.Spec{
			Name: "devpod_startWorkspace", Effect: mcpserver.Adds, Idempotent: true,
			Description: "Start a workspace that exists.",
		}, s.start),
		mcpserver.Declare(mcpserver.Spec{
			Name: "devpod_stopWorkspace", Effect: mcpserver.Changes, Idempotent: true,
			Description: "Stop a workspace. Its files stay, and its running commands end.",
		}, s.stop),
		mcpserver.Declare(mcpserver.Spec{
			Name: "devpod_deleteWorkspace", Effect: mcpserver.Changes,
			Description: "Delete a workspace. A local folder is never touched, and a clone with unsaved work needs force.",
		}, s.delete),
		mcpserver.Declare(mcpserver.Spec{
			Name:        "devpod_status",
			Description: "Get a workspace's state: Running, Stopped, Busy or NotFound.",
		}, s.status),
	}
}

func (s *Service) list(ctx context.Context, _ *mcpserver.Call, _ struct{}) (mcpserver.Reply, error) {
	var warnings program.Tail
	reports, err := s.Host.List(ctx, workspace.Console{Progress: &warnings})
	if err != nil {
		return mcpserver.Reply{}, err
	}
	reply, err := mcpserver.JSON(struct {
		Workspaces []workspace.Report `json:"workspaces"`
	}{reports})
	if text, _ := warnings.Text(); text != "" {
		reply.Notices = []string{text}
	}
	return reply, err
}

func (s *Service) create(_ context.Context, call *mcpserver.Call, args createArgs) (mcpserver.Reply, error) {
	if err := workspace.CheckName(args.Name); err != nil {
		return mcpserver.Reply{}, err
	}
	request := s.Template
	request.Name, request.Source, request.Branch, request.IDE = args.Name, args.Source, args.Branch, args.IDE
	request.Provider, request.Confined = args.Provider, true
	// Without DevPod, the list of providers offers the engine under this name.
	if request.Backend == "" && request.Provider == devpod.DockerProvider {
		request.Provider = ""
	}

	s.creating.RLock()
	defer s.creating.RUnlock()
	return runWithProgress(call, args.Name, func(console workspace.Console) (string, error) {
		request.Console = console
		// The creation goes on if the call is cancelled. Several clients cancel every call after a
		// minute, and a first build takes longer.
		report, err := s.Host.Create(s.Lifetime, request)
		if err != nil {
			return "", err
		}
		return readyMessage(report, "created", args.IDE), nil
	})
}

func readyMessage(report workspace.Report, verb, ide string) string {
	message := fmt.Sprintf("The workspace was %s. `hostctl mcp %s` connects a client to its agent.", verb, report.Name)
	if line := report.EditorLine(ide); line != "" {
		message += " The user can open it with: " + line
	}
	return message
}

func (s *Service) start(ctx context.Context, call *mcpserver.Call, args startArgs) (mcpserver.Reply, error) {
	return s.runOnWorkspace(ctx, call, args.Name, func(w workspace.Workspace, console workspace.Console) (string, error) {
		report, err := s.Host.Start(ctx, w, args.IDE, console)
		if err != nil {
			return "", err
		}
		return readyMessage(report, "started", args.IDE), nil
	})
}

func (s *Service) stop(ctx context.Context, call *mcpserver.Call, args nameArgs) (mcpserver.Reply, error) {
	return s.runOnWorkspace(ctx, call, args.Name, func(w workspace.Workspace, console workspace.Console) (string, error) {
		_, err := s.Host.Stop(ctx, w, console)
		return "The workspace was stopped.", err
	})
}

func (s *Service) delete(ctx context.Context, call *mcpserver.Call, args deleteArgs) (mcpserver.Reply, error) {
	return s.runOnWorkspace(ctx, call, args.Name, func(w workspace.Workspace, console workspace.Console) (string, error) {
		deletion, err := s.Host.Delete(ctx, w, args.Force, console)
		return deletion.String(), err
	})
}

func (s *Service) status(ctx context.Context, _ *mcpserver.Call, args nameArgs) (mcpserver.Reply, error) {
	status := struct {
		ID       string       `json:"id"`
		Context  string       `json:"context"`
		Provider string       `json:"provider"`
		State    devpod.State `json:"state"`
	}{ID: args.Name, Context: "default", Provider: devpod.DockerProvider, State: devpod.Busy}
	if s.Host.IsCreating(args.Name) {
		return mcpserver.JSON(status)
	}
	w, err := s.Host.Find(ctx, args.Name)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	if w.Context != "" {
		status.Context, status.Provider = w.Context, w.Provider
	}
	switch w.State {
	case workspace.Running:
		status.State = devpod.Running
	case workspace.Stopped:
		status.State = devpod.Stopped
	case workspace.Missing:
		status.State = devpod.NotFound
	case workspace.Busy:
	case workspace.Unknown:
		_, err := w.Inside() // Its error says why the state is unknown.
		return mcpserver.Reply{}, err
	}
	return mcpserver.JSON(status)
}
