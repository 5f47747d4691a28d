package tools

import (
	"cmp"
	"context"
	"slices"

	"bulkhead/agent/internal/vcs/git"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// gitOperation does the work of a git tool, given its arguments.
type gitOperation[A any] func(context.Context, git.Call, A) (git.Output, error)

// repositoryArg is the argument that tells every git tool which repository to use.
type repositoryArg struct {
	Cwd string `json:"cwd,omitempty" doc:"Default: the first root"`
}

func (r repositoryArg) dir() string { return r.Cwd }

func gitCall(call *mcpserver.Call, dir string, budget int) git.Call {
	return git.Call{Dir: dir, Planning: call.Planning, Budget: budget, Names: call.Names}
}

// declareGit declares a tool whose result is git's output, or ifSilent if git prints nothing.
func declareGit[A interface{ dir() string }](spec mcpserver.Spec, ifSilent string, operate gitOperation[A]) mcpserver.Tool {
	return mcpserver.Declare(spec, func(ctx context.Context, call *mcpserver.Call, args A) (mcpserver.Reply, error) {
		out, err := operate(ctx, gitCall(call, args.dir(), call.Budget), args)
		return mcpserver.Reply{Text: cmp.Or(out.Text, ifSilent), Notices: out.Notices}, err
	})
}

type gitDiffRefs struct {
	Ref    string `json:"ref,omitempty" doc:"Compare with this commit, or show a range such as main...HEAD"`
	Ref1   string `json:"ref1,omitempty"`
	Ref2   string `json:"ref2,omitempty"`
	Offset int    `json:"offset,omitempty" min:"1" doc:"First line, from a cut reply"`
}

func (r gitDiffRefs) diff(ctx context.Context, client *git.Client, call git.Call, diff git.Diff) (git.Output, error) {
	if r.Ref != "" && r.Ref1+r.Ref2 != "" {
		return git.Output{}, fault.New(fault.InvalidArgument, "ref cannot be given with ref1 or ref2").Next("Give ref alone, or ref1 and ref2.")
	}
	diff.Revisions = slices.DeleteFunc([]string{r.Ref, r.Ref1, r.Ref2}, func(ref string) bool { return ref == "" })
	diff.Skip = max(0, r.Offset-1)
	return client.Diff(ctx, call, diff)
}

type gitDiffArgs struct {
	gitDiffRefs
	Staged bool     `json:"staged,omitempty"`
	Paths  []string `json:"paths,omitempty"`
	repositoryArg
}

type gitLogOptions struct {
	Args string `json:"args,omitempty" default:"--oneline -10" doc:"Options, revisions and paths, as for git log"`
}

type gitLogArgs struct {
	gitLogOptions
	repositoryArg
}

type gitFiles struct {
	Files []string `json:"files" alias:"file" min:"1"`
}

type gitAddArgs struct {
	gitFiles
	repositoryArg
}

type gitCommitArgs struct {
	Message string   `json:"message"`
	Files   []string `json:"files,omitempty" doc:"Commit only these"`
	All     bool     `json:"all,omitempty" doc:"Commit every changed tracked file"`
	repositoryArg
}

type gitRemote struct {
	Remote string `json:"remote,omitempty" default:"origin"`
}

type gitRemoteBranch struct {
	gitRemote
	Branch string `json:"branch,omitempty" doc:"Default: the upstream"`
}

type gitPullArgs struct {
	gitRemoteBranch
	repositoryArg
}

type gitPushArgs struct {
	gitRemote
	repositoryArg
}

type gitCloneArgs struct {
	URL       string `json:"url"`
	Directory string `json:"directory,omitempty"`
	repositoryArg
}

type gitCheckoutArgs struct {
	Branch string `json:"branch"`
	Create bool   `json:"create,omitempty" default:"true"`
	repositoryArg
}

// Git declares the git tools.
func Git(client *git.Client) []mcpserver.Tool {
	return []mcpserver.Tool{
		declareGit(mcpserver.Spec{
			Name: "git_status", Description: "Show the branch and the changed files, in git's short format.",
		}, "", func(ctx context.Context, call git.Call, _ repositoryArg) (git.Output, error) {
			return client.Status(ctx, call, true)
		}),

		declareGit(mcpserver.Spec{
			Name: "git_diff", Description: "Show unstaged changes, staged ones, those since ref, or those between ref1 and ref2.",
		}, "No differences.", func(ctx context.Context, call git.Call, args gitDiffArgs) (git.Output, error) {
			out, err := args.diff(ctx, client, call, git.Diff{Staged: args.Staged, Paths: args.Paths})
			if err == nil && out.Text == "" && !args.Staged && args.gitDiffRefs == (gitDiffRefs{}) {
				out.Text = "No unstaged changes to tracked files. Set staged to see what is staged; git_status lists new files."
			}
			return out, err
		}),

		declareGit(mcpserver.Spec{
			Name: "git_log", Description: "Show commit history.",
		}, "No commits match.", func(ctx context.Context, call git.Call, args gitLogArgs) (git.Output, error) {
			return client.Log(ctx, call, args.Args)
		}),

		declareGit(mcpserver.Spec{
			Name: "git_add", Description: "Stage files or directories.", Effect: mcpserver.Adds, Idempotent: true,
		}, "Nothing new to stage.", func(ctx context.Context, call git.Call, args gitAddArgs) (git.Output, error) {
			return client.Add(ctx, call, args.Files)
		}),

		declareGit(mcpserver.Spec{
			Name: "git_commit", Description: "Commit what is staged, or the given files, or all.", Effect: mcpserver.Adds,
		}, "Committed.", func(ctx context.Context, call git.Call, args gitCommitArgs) (git.Output, error) {
			return client.Commit(ctx, call, git.Commit{Message: args.Message, Files: args.Files, All: args.All})
		}),

		declareGit(mcpserver.Spec{
			Name: "git_pull", Description: "Pull with rebase. A conflict aborts it and names the files.", Effect: mcpserver.Changes, OpenWorld: true,
		}, "Pulled.", func(ctx context.Context, call git.Call, args gitPullArgs) (git.Output, error) {
			return client.Pull(ctx, call, args.Remote, args.Branch)
		}),

		declareGit(mcpserver.Spec{
			Name: "git_push", Description: "Push the current branch, setting its upstream the first time. It cannot be undone.",
			Effect: mcpserver.Changes, Idempotent: true, OpenWorld: true,
		}, "Pushed.", func(ctx context.Context, call git.Call, args gitPushArgs) (git.Output, error) {
			return client.Push(ctx, call, args.Remote)
		}),

		declareGit(mcpserver.Spec{
			Name: "git_clone", Description: "Clone a URL, or a repository inside the roots.", Effect: mcpserver.Adds, OpenWorld: true,
		}, "Cloned.", func(ctx context.Context, call git.Call, args gitCloneArgs) (git.Output, error) {
			return client.Clone(ctx, call, args.URL, args.Directory)
		}),

		declareGit(mcpserver.Spec{
			Name: "git_checkout_branch", Description: "Create a branch and switch to it, or with create false switch to an existing one.", Effect: mcpserver.Changes,
		}, "Switched.", func(ctx context.Context, call git.Call, args gitCheckoutArgs) (git.Output, error) {
			return client.Checkout(ctx, call, args.Branch, args.Create)
		}),
	}
}
