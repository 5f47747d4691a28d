package cover

import (
	"context"
	"os"
	"slices"
	"strings"

	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/mcpserver"
)

// announceCommand remembers the call that a command belongs to, since the command arrives on its own.
func (s *Service) announceCommand(ctx context.Context, r request) error {
	if err := s.checkChange(ctx, r); err != nil {
		return s.refuse(ctx, r, loggedArguments{Command: r.Command}, err)
	}
	r.Input = ""
	s.commands.add(r)
	return nil
}

func (s *Service) runCommand(ctx context.Context, r request, streams []*os.File) (reply, error) {
	// Claude Code drops a leading cd to the directory that it is in. A command that no hook has announced is the person's.
	if known, found := s.commands.take(func(c request) bool {
		return c.CLI == r.CLI && (c.Command == r.Command || strings.HasSuffix(c.Command, "&& "+r.Command))
	}); found {
		r.Tool, r.Session, r.Command, r.Background = known.Tool, known.Session, known.Command, known.Background
	}
	var result jobs.Result
	done, err := s.call(ctx, r, mcpserver.Changes, loggedArguments{Command: r.Command}, func(ctx context.Context) (_ mcpserver.Reply, err error) {
		result, err = s.Runner.Run(ctx, jobs.Command{
			Script: r.Command, Wrapper: r.Script, Dir: r.Dir, Background: r.Background,
			// With these two, a command could send prompts to Claude Code.
			Env:     []string{"CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN"},
			Streams: jobs.Forwarded, Caller: jobs.Caller{Shell: r.Shell, Env: r.Env, Stdin: streams[0], Stdout: streams[1], Stderr: streams[2]},
		})
		return mcpserver.Reply{Failed: result.ExitCode != 0}, err
	})
	if err != nil {
		return reply{}, err
	}
	if r.Background {
		defer context.AfterFunc(ctx, result.Job.Stop)()
		<-result.Job.Done()
		result, _ = result.Job.Result()
	}
	return reply{ExitCode: result.ShellCode(), Notices: s.noticesOf(result, done)}, nil
}

// noticesOf leaves out the summary of what a command changed, so that an ordinary command prints only its own output.
func (s *Service) noticesOf(result jobs.Result, call mcpserver.Reply) []string {
	notices := slices.Concat([]string{result.Advice}, result.Notices, call.Notices, s.Sandbox.UnconfinedNotice(result.Confined))
	return slices.DeleteFunc(notices, func(notice string) bool { return notice == "" || checkpoint.IsSummary(notice) })
}
