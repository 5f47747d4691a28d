package tools

import (
	"context"

	"bulkhead/agent/internal/vcs/git"
	"bulkhead/internal/mcpserver"
)

// devoutGit declares a git tool that runs in the current directory, and puts a
// heading over git's output.
func devoutGit[A any](d *devoutAdapter, spec mcpserver.Spec, heading string, operate gitOperation[A]) mcpserver.Tool {
	return mcpserver.Declare(spec, func(ctx context.Context, call *mcpserver.Call, args A) (mcpserver.Reply, error) {
		out, err := operate(ctx, gitCall(call, *d.cwd.Load(), call.Budget-len(heading)-1), args)
		return mcpserver.Reply{Text: heading + "\n" + out.Text, Notices: out.Notices}, err
	})
}

type gitMessage struct {
	Message string `json:"message"`
}

type gitFilesMessage struct {
	gitFiles
	gitMessage
}

type gitURL struct {
	URL string `json:"url"`
}

type gitBranch struct {
	Branch string `json:"branch"`
}

func (d *devoutAdapter) gitTools() []mcpserver.Tool {
	return []mcpserver.Tool{
		devoutGit(d, mcpserver.Spec{
			Name: "git-status", Description: "Show the changed files, in git's short format.",
		}, "Git status:", func(ctx context.Context, call git.Call, _ struct{}) (git.Output, error) {
			return d.git.Status(ctx, call, false)
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-diff", Description: "Show unstaged changes, those since ref, or those between ref1 and ref2.",
		}, "Git diff:", func(ctx context.Context, call git.Call, args gitDiffRefs) (git.Output, error) {
			return args.diff(ctx, d.git, call, git.Diff{})
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-log", Description: "Show commit history.",
		}, "Git log:", func(ctx context.Context, call git.Call, args gitLogOptions) (git.Output, error) {
			return d.git.Log(ctx, call, args.Args)
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-add", Description: "Stage files or directories.", Effect: mcpserver.Adds, Idempotent: true,
		}, "Git add successful:", func(ctx context.Context, call git.Call, args gitFiles) (git.Output, error) {
			return d.git.Add(ctx, call, args.Files)
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-commit-all", Description: "Commit every changed tracked file.", Effect: mcpserver.Adds,
		}, "Git commit all successful:", func(ctx context.Context, call git.Call, args gitMessage) (git.Output, error) {
			return d.git.Commit(ctx, call, git.Commit{Message: args.Message, All: true})
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-commit-files", Description: "Commit only the given files.", Effect: mcpserver.Adds,
		}, "Git commit files successful:", func(ctx context.Context, call git.Call, args gitFilesMessage) (git.Output, error) {
			return d.git.Commit(ctx, call, git.Commit{Message: args.Message, Files: args.Files})
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-pull", Description: "Pull with rebase. A conflict aborts it.", Effect: mcpserver.Changes, OpenWorld: true,
		}, "Git pull successful:", func(ctx context.Context, call git.Call, args gitRemoteBranch) (git.Output, error) {
			return d.git.Pull(ctx, call, args.Remote, args.Branch)
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-push", Description: "Push the current branch.", Effect: mcpserver.Changes, Idempotent: true, OpenWorld: true,
		}, "Git push successful:", func(ctx context.Context, call git.Call, args gitRemote) (git.Output, error) {
			return d.git.Push(ctx, call, args.Remote)
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-clone", Description: "Clone a repository into the current directory.", Effect: mcpserver.Adds, OpenWorld: true,
		}, "Git clone successful:", func(ctx context.Context, call git.Call, args gitURL) (git.Output, error) {
			return d.git.Clone(ctx, call, args.URL, "")
		}),

		devoutGit(d, mcpserver.Spec{
			Name: "git-checkout-branch", Description: "Create a branch and switch to it.", Effect: mcpserver.Adds,
		}, "Git checkout branch successful:", func(ctx context.Context, call git.Call, args gitBranch) (git.Output, error) {
			return d.git.Checkout(ctx, call, args.Branch, true)
		}),
	}
}
